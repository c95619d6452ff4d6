import gzip
import json

import polars as pl
import pytest

from lendfolio.errors import InputError, SettingsError
from lendfolio.loans.protected import protected_attribute, refuse_protected
from lendfolio.reading.allow_list import refusal
from lendfolio.reading.mapping import extra_name, load_mapping

PROTECTED = """
Nationality borrowernationality NATIONALITY_CD citizenship IsUSCitizen national_origin natl_origin Origin CountryOfBirth
birthplace country_of_origin ImmigrationStatus residency_status visa_status foreign_worker refugee LanguageCode lang
preferredlanguage mother_tongue Disability has_disability isDisabled handicap health HealthStatus medical_condition
pregnant IsPregnant maternity_leave SexualOrientation sexualorientation lgbtq Religion religious_belief faith Race
applicant_race_1 derived_race racecode Ethnicity ethnic_group Hispanic Colour skin_color caste CasteCategory Sex SEX
custsexcd ownersex CODE_GENDER is_female Male Age AgeGroup age_years ageband person_age AgeAtApplication age_of_borrower
applicantage DOB DOBYear dateofbirth DAYS_BIRTH yob MaritalStatus mar_stat married NAME_FAMILY_STATUS civil_status
CNT_CHILDREN union_member TradeUnion union political_opinion PoliticalParty party_affiliation public_assistance
IncomeFromSocialWelfare on_benefits food_stamps zip_code addrZip Postcode PLZ veteran
Staatsangehörigkeit Staatsangehoerigkeit Geschlecht Alter Geburtsdatum Familienstand Konfession Schwerbehinderung
Muttersprache Herkunftsland Gewerkschaft nationalité sexe âge date_de_naissance état_civil situation_familiale langue
grossesse nacionalidad sexo género edad fecha_nacimiento estado_civil discapacidad religión idioma raza embarazo
""".split()
INNOCENT = """
Essex Sussex Middlesex trace grace_days terrace mortgage average percentage usage coverage stage vintage wage agency
agent origination origination_fee OriginalAmount loan_origin_channel Dependants NrOfDependants credit_union
CreditUnionMember TransUnionScore forecast broadcaster embrace alternative_income financial_health_score healthcare_job
car_colour ResidentialStatus Country PartyId single_family_home visa_card_limit foreign_currency lender
LoansExisting expensesexcl manager management late_payments_12m bank_balance platinum_card signature slang
""".split()
REFUSED = {
    "bondora/notes_2019.csv.gz": """
        BoughtFromResale_Date PurchasePrice SoldInResale_Date SoldInResale_Price SoldInResale_Principal OnSaleSince
        ContractEndDate MaturityDate_Last LanguageCode Age DateOfBirth Gender MaritalStatus IncomeFromFamilyAllowance
        IncomeFromSocialWelfare IncomeFromLeavePay IncomeFromChildSupport CurrentDebtDaysPrimary..StageActiveSince
        PrincipalOverdueBySchedule..NoteLoanLateChargesPaid GracePeriodStart..LastPaymentOn EAD1 EAD2""",
    "prosper/loans_sample.csv.gz": """
        LoanStatus ClosedDate LoanCurrentDaysDelinquent..LoanMonthsSinceOrigination MonthlyLoanPayment..PercentFunded
        InvestmentFromFriendsCount..Investors""",
    "lendingclub/loans_2007_2011.csv.gz": """
        funded_amnt funded_amnt_inv loan_status pymnt_plan zip_code out_prncp..last_fico_range_low
        hardship_flag..hardship_last_payment_amount debt_settlement_flag..settlement_term""",
    "lendingclub/listings_2017.csv": "funded_amnt zip_code",
}
LISTING = {"amount": [900], "term_months": [36], "interest_rate": [0.09]}


@pytest.mark.parametrize("name", PROTECTED)
def test_a_protected_attribute_is_refused_even_if_confirmed(name):
    assert "never enter" in refusal(name, is_outcome=False, confirmed=True)
    for column in (f"extra_{name}", extra_name(name)):
        with pytest.raises(InputError, match="never enter"):
            refuse_protected(["amount", column])


@pytest.mark.parametrize("name", INNOCENT)
def test_an_innocent_name_passes(name):
    assert refusal(name, is_outcome=False, confirmed=False) is None
    refuse_protected([extra_name(name)])


def test_a_table_may_hold_protected_columns_that_are_no_features():
    refuse_protected(["Gender", "nationality", "extra_account_age"])


@pytest.mark.parametrize(
    "change",
    [
        {"features": {"Nationality": "category"}, "confirmed_features": "Nationality"},
        {"columns": {"state": "Nationality"}},
        {"columns": {"purpose": ["purpose", "Religion"]}},
        {"columns": {"first_credit_date": "DateOfBirth"}},
        {"columns": {"term_months": "Age"}},
        {"columns": {"credit_score": {"column": "fico", "plus": "Disability"}}},
        {"columns": {"credit_score": [{"column": "fico", "unless": {"Sex": "f"}}, "other"]}},
        {"columns": {"annual_income": "IncomeFromSocialWelfare"}},
    ],
)
def test_no_part_of_a_mapping_lets_one_in(save, change):
    with pytest.raises(SettingsError, match="never enter"):
        load_mapping(save({"extends": "lending_club"} | change))


def test_benefits_may_count_towards_an_income(save):
    income = {"column": "IncomeFromPrincipalEmployer", "plus": ["IncomeFromSocialWelfare", "IncomeFromChildSupport"]}
    load_mapping(save({"extends": "lending_club", "columns": {"annual_income": income}}))


@pytest.mark.parametrize("name", ["extra_Nationality", "extra_age_group", "extra_PrincipalPaymentsMade"])
def test_a_standard_file_lets_none_in(read, name):
    with pytest.raises(InputError, match=f"'{name}' cannot be a feature"):
        read(pl.DataFrame(LISTING | {name: [1]}))


@pytest.mark.parametrize("name", ["WorseLateCategory", "is_restructured", "Payments made", "remainingPrincipal"])
def test_an_outcome_is_refused_until_it_is_confirmed(save, name):
    for change in ({"features": {name: "number"}}, {"columns": {"platform_score": name}}):
        with pytest.raises(SettingsError, match="looks like an outcome"):
            load_mapping(save({"extends": "prosper"} | change))
        load_mapping(save({"extends": "prosper", "confirmed_features": name} | change))


@pytest.mark.parametrize("file", REFUSED)
def test_of_a_real_file_just_what_was_known_at_listing_passes(real_data, file):
    with (gzip.open if file.endswith(".gz") else open)(real_data / file, "rt") as text:
        header = text.readline().strip().replace('"', "").split(",")
    spans = [(names[0], names[-1]) for names in (span.split("..") for span in REFUSED[file].split())]
    expected = [name for first, last in spans for name in header[header.index(first) : header.index(last) + 1]]
    assert [name for name in header if refusal(name, is_outcome=False, confirmed=False)] == expected


def test_of_the_apis_names_only_the_postcode_is_protected(real_data):
    loan = json.loads((real_data / "lendingclub" / "listings_2015_api.json").read_text())["loans"][0]
    assert list(filter(protected_attribute, loan)) == ["addrZip"]
