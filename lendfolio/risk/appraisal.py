"""Writing the card of a fitted model."""

import numpy as np
import polars as pl
import torch

from lendfolio.loans.sampling import evenly_spaced
from lendfolio.loans.timeline import month, snapshot_date
from lendfolio.risk import inputs, metrics
from lendfolio.risk.card import ClusterProfile, Effect, Eras, ExpertProfile, ModelCard, Validation
from lendfolio.risk.experts import GATE
from lendfolio.risk.model import DefaultModel
from lendfolio.simulator import is_simulated

SAMPLE = 10_000
ERA_GAP = 0.03  # in return
ERA_Z = 4  # the best of many possible cuts is tested, so the bar is high


def model_card(model: DefaultModel, book: pl.DataFrame, judged: pl.DataFrame, validation: Validation) -> ModelCard:
    """`judged` is the book, or a sample of a large one, with its out-of-fold `pd`, `expected` and `return`."""
    encoder = model.design_.encoder
    sample = evenly_spaced(judged, SAMPLE)
    fifth = pl.col("pd").rank("ordinal").cast(pl.Int64).sub(1) * 5 // pl.len() + 1
    return {
        "simulated": is_simulated(book),
        "loans": book.height,
        "statuses": dict(book["status"].value_counts().sort("status").rows()),
        "first_issue": str(book["issue_date"].min()),
        "last_issue": str(book["issue_date"].max()),
        "snapshot_date": str(snapshot_date(book)),
        "features": encoder.required,
        "left_out": encoder.left_out,
        "validation": validation,
        "calibration": {
            "overall": metrics.calibration(judged, pl.repeat("all", pl.len())),
            "risk_fifth": metrics.calibration(judged, fifth),
            "grade": metrics.calibration(judged, pl.col("grade")),
            "vintage": metrics.calibration(judged, pl.col("issue_date").dt.year()),
        },
        "eras": disagreeing_eras(judged),
        "clusters": _clusters(model, sample),
        "experts": _experts(model, sample),
        "effects": _effects(model, sample),
    }


def disagreeing_eras(judged: pl.DataFrame) -> Eras | None:
    """The month that best divides the history into two eras of different returns, if they clearly differ."""
    months = judged.group_by(month("issue_date")).agg(
        start=pl.col("issue_date").min(), loans=pl.len(), total=pl.sum("return")
    )
    months = months.sort("start")
    loans, total = months["loans"].to_numpy().astype(float).cumsum(), months["total"].to_numpy().cumsum()
    early, late = loans[:-1], loans[-1] - loans[:-1]
    before, after = total[:-1] / early, (total[-1] - total[:-1]) / late
    z = np.abs(before - after) / (judged["return"].to_numpy().std() * np.sqrt(1 / early + 1 / late))
    z *= np.minimum(early, late) >= 0.05 * loans[-1]
    if not z.size or z.max() < ERA_Z or abs(before - after)[z.argmax()] < ERA_GAP:
        return None
    cut = int(z.argmax())
    return {
        "from": str(months["start"][cut + 1].replace(day=1)),
        "before": before[cut].round(6),
        "after": after[cut].round(6),
    }


def _clusters(model: DefaultModel, sample: pl.DataFrame) -> list[ClusterProfile]:
    clusters, encoder = model.design_.clusters, model.design_.encoder
    names = np.array(list(encoder.numbers))[clusters.slopes]
    member_of = model.cluster_of(sample)
    described: list[ClusterProfile] = []
    for index in np.unique(member_of).tolist():
        loans = sample.filter(member_of == index)
        table = encoder.table(loans)
        traits = [
            f"{'higher' if mean > 0 else 'lower'} {inputs.describe(name).label} "
            f"(typically {inputs.spell(name, table.select(pl.median(name)).item())})"
            for name, mean in _strongest(names, clusters.means[index])
        ]
        pd, earned = loans.select(pl.mean("pd", "return").cast(pl.Float64).round(6)).row(0)
        share = loans.height / sample.height
        described.append({"cluster": index, "share": share, "traits": traits, "pd": pd, "return": earned})
    return described


def _experts(model: DefaultModel, sample: pl.DataFrame) -> list[ExpertProfile]:
    """As the ensemble's first member has them. The others differ only by their folds."""
    member, names = model.members_[0], np.array(list(model.design_.encoder.numbers))
    design = model.design_.matrix(sample)
    gate = (member.features[GATE] @ torch.from_numpy(design)).softmax(0).numpy().astype(float)
    described: list[ExpertProfile] = []
    for index, trust in enumerate(gate):
        alone = model.design_.lifetimes(sample, [member.alone(index)])
        default, repay = trust @ alone.default, trust @ alone.repay
        ages = np.arange(1, default.size + 1)
        leaning = design[: names.size] @ (trust / trust.sum() - 1 / trust.size)
        traits = [
            f"{'higher' if mean > 0 else 'lower'} {inputs.describe(name).label}"
            for name, mean in _strongest(names, leaning, 0.02)
        ]
        described.append(
            {
                "expert": index,
                "share": round(trust.mean(), 4),
                "pd": round(default.sum() / trust.sum(), 4),
                "default_month": round(np.average(ages, weights=default), 1),
                "repayment_month": round(np.average(ages, weights=repay), 1),
                "traits": traits,
            }
        )
    return described


def _strongest(names: np.ndarray, scores: np.ndarray, least: float = 0.2) -> list[tuple[str, float]]:
    return [(str(names[i]), scores[i]) for i in np.argsort(-np.abs(scores))[:3] if abs(scores[i]) >= least]


def _effects(model: DefaultModel, sample: pl.DataFrame) -> list[Effect]:
    """For each column, most important first: its factor on lifetime PD against the reference loan's, by its values."""
    table = model.design_.encoder.table(sample).with_columns(sample.select(*model.reference_loan_))
    described: list[Effect] = []
    for effect in model.contributions(sample).shared_out:
        name, value = effect.name, pl.col("value")
        if name == "sub_grade" and name not in model.design_.encoder.levels:
            name = "sub_grade_rank"  # which has an order
        is_category = table[name].dtype == pl.String
        group = value if is_category else value.rank().mul(10 / (sample.height + 1)).floor()
        curve = (
            pl.DataFrame({"value": table[name], "effect": effect})
            .group_by(group=group)
            .agg(value.first() if is_category else value.median(), pl.mean("effect").cast(pl.Float64), pl.len())
            .sort("len", "value", descending=True)
            .head(12)
            .sort("effect" if is_category else "value", "value" if is_category else "effect", nulls_last=True)
        )
        described.append(
            {
                "feature": name,
                "label": inputs.describe(name).label,
                "measure": "pd",
                "importance": round(float(effect.to_numpy().std()), 4),
                "values": [inputs.spell(name, value) for value in curve["value"]],
                "factors": curve["effect"].exp().round(3).to_list(),
            }
        )
    return sorted(described, key=lambda effect: -effect["importance"])
