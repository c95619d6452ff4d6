"""Sums of money, as people write them."""


def money(amount: float) -> str:
    return f"{'-' if amount < 0 else ''}${abs(amount):,.2f}".removesuffix(".00")
