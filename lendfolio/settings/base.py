from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """A section of `params.yaml`. An unknown key is an error, never a silent default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)
