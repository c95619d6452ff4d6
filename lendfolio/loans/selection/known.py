"""The categories of the built-in platforms, which a condition may name on a day when no listing has them."""

from lendfolio.loans.schema import STATUSES

STATE_NAMES = {
    entry[:2]: entry[3:].replace("_", " ")
    for entry in """
    AL:Alabama AK:Alaska AZ:Arizona AR:Arkansas CA:California CO:Colorado CT:Connecticut DE:Delaware
    DC:Washington_DC FL:Florida GA:Georgia HI:Hawaii ID:Idaho IL:Illinois IN:Indiana IA:Iowa KS:Kansas
    KY:Kentucky LA:Louisiana ME:Maine MD:Maryland MA:Massachusetts MI:Michigan MN:Minnesota MS:Mississippi MO:Missouri
    MT:Montana NE:Nebraska NV:Nevada NH:New_Hampshire NJ:New_Jersey NM:New_Mexico NY:New_York NC:North_Carolina
    ND:North_Dakota OH:Ohio OK:Oklahoma OR:Oregon PA:Pennsylvania RI:Rhode_Island SC:South_Carolina SD:South_Dakota
    TN:Tennessee TX:Texas UT:Utah VT:Vermont VA:Virginia WA:Washington WV:West_Virginia WI:Wisconsin WY:Wyoming
    AS:American_Samoa GU:Guam MP:Northern_Mariana_Islands PR:Puerto_Rico VI:Virgin_Islands
    """.split()
}

CATEGORIES = {
    "state": list(STATE_NAMES),
    "status": list(STATUSES),
    "grade": [*"ABCDEFG", "AA", "HR", *(f"OLD_{grade}" for grade in "AA A B C D E HR NC".split())],
    "sub_grade": [f"{grade}{step}" for grade in "ABCDEFG" for step in range(1, 6)],
    "purpose": """
        baby_and_adoption boat car cosmetic_procedure credit_card debt_consolidation educational engagement_ring
        home_improvement house household_expenses major_purchase medical motorcycle moving not_available other
        personal recreational_vehicle renewable_energy small_business taxes vacation wedding
        """.split(),
    "application_type": "individual joint direct_pay".split(),
    "home_ownership": "rent mortgage own other".split(),
    "income_verification": "not_verified claimed_verifiable source_verified verified".split(),
    "employment_status": "employed full_time part_time self_employed not_employed retired not_available other".split(),
    "review_status": "approved not_approved".split(),
}
