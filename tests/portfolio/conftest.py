from tests.forecasts import book, forecast, listings  # noqa: F401
