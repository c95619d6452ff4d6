"""The names under which files hold attributes that a credit decision may not rest on.

A space in a pattern stands for any separator or none. A term is a whole word, alone or run together with an OWNER
before it and a DETAIL after it, so `custsexcd` is found and `Essex` is not. A stem is found inside any word.
"""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from lendfolio.errors import InputError
from lendfolio.loans.schema import EXTRA_PREFIX


class Names(NamedTuple):
    stems: str = ""
    terms: str = ""
    alone: str = ""  # terms that mean something else beside another noun, as in `car colour`


PERSON = (
    "borrower|borr|applicant|customer|cust|client|cliente|person|debtor|holder|owner|guarantor|cosigner|partner"
    "|kunden?|antragsteller|kreditnehmer|emprunteur|demandeur|solicitante|prestatario"
)
OWNER = (
    f"(?:{PERSON})s?|personal|user|member|co|sec|app|appl|primary|main|first|second|joint|head|household|current"
    "|is|has|non|code|cd|flag|flg|ind|cat|num|nr|no|number|cnt|of|the|log|years|preferred|pref|home|spoken|native"
    "|derived|reported|stated|general|poor|bad|good|grupo|rango|tranche|classe|de|d"
)
DETAIL = (
    f"(?:{PERSON})s?|s|code|cd|id|flag|flg|ind|indicator|status|stat|type|group|grp|band|bin|binned|bucket|bracket|range"
    r"|class|cat|category|desc|name|years?|yrs?|months|days|in|at|of|on|the|application|listing|origination|issue"
    r"|over|under|above|below|plus|squared|sq|score|rating|level|count|num|enc|encoded|woe|yn|m|f|\d+"
    r"|gruppe|klasse|jahren?|du|de|del|des|l"
)
INNOCENT = re.compile(
    r"credit ?union|trans ?union|western ?union|(?:programming|sign ?up ?page) ?language|race ?(?:horse|course|track)"
    r"|(?:auto ?pay|account|card|login|notifications?) ?disabled|senior ?(?:debt|lien|loan)"
)

# Such money may be added to an income, but not weighed by itself.
SOURCE_OF_INCOME = "public assistance or family support"
ATTRIBUTES = {
    SOURCE_OF_INCOME: Names(
        stems="public assist|social assist|welfare|food stamp|medicaid|family allowance|child (?:support|benefit)"
        "|alimony|(?:social|state|government|public|housing|unemployment|disability) (?:benefit|aid)|disability income"
        "|universal credit|leave pay|sozialhilfe|sozialleistung|buergergeld|burgergeld|arbeitslosengeld|kindergeld"
        "|aide sociale|allocations? familial|minima sociaux|asistencia (?:publica|social)|ayudas? (?:publica|social)",
        terms="tanf|ssi|ssdi|hartz|(?:on|receives) benefits|benefits? (?:recipient|claimant)|social security income"
        "|(?:gov|govt|government) assistance|pub (?:assist|asst)",
        alone="snap|rsa|benefits",
    ),
    "sex or gender": Names(
        stems="gender|geschlecht|female|maiden name",
        terms=r"\w*(?<!es)(?<!us)(?<!le)(?<!en)(?<!ni)sex|sexe|sexo|genero|gndr|male|wom[ae]n|salutation|honorific"
        "|anrede|civilite|weiblich|maennlich|mannlich|femme|homme|mujer|hombre|pronoun",
        alone="genre|man|gend",
    ),
    "sexual orientation": Names(
        stems="sexual|sexuell|lgbt|lesbian|sex orient", terms="gay|queer", alone="orientation|orientacion"
    ),
    "age": Names(
        stems="birth|geburt|naissance|nacimiento|lebensalter|altersgruppe|altersklasse|years old|senior citizen",
        terms=f"dob|yob|d o b|born|bday|bdate|geb (?:datum|dat|jahr)|(?:{PERSON}) (?:s )?(?:age|alter)"
        f"|age (?:of )?(?:the )?(?:{PERSON})|elderly|fec nac|fecha nac",
        alone="age|aged|alter|edad",
    ),
    "marital or family status": Names(
        stems="marital|marri(?:ed|age)|spous|divorc|widow|civil (?:status|partner|state)|famil(?:y|ial) stat"
        "|relationship status|single parent|lone parent|parental|familienstand|zivilstand|verheiratet|geschieden"
        "|etat civil|estado civil|matrimonial|situation (?:de )?famil|situacion familiar|statut familial|conyug",
        terms="mar (?:stat|status|sts)|fam (?:stat|status)|husband|wife|children|kids|kinder|anzahl kinder|enfants"
        "|hijos|casad[oa]|solter[oa]|celibataire|ledig|cohabiting",
        alone="single|child|marie|mariee",
    ),
    "pregnancy": Names(
        stems="pregnan|maternit|paternit|schwanger|mutterschutz|elternzeit|grossesse|enceinte|embaraz|maternidad",
        terms="preg|childbearing",
    ),
    "race, colour, caste or ethnic origin": Names(
        stems="ethni|racial|skin (?:colo|tone)|hispanic|latin[oax](?![a-z])|african american|caucasian|indigenous"
        "|aborigin|ancestry|hautfarbe|couleur (?:de )?(?:la )?peau|color (?:de )?(?:la )?piel",
        terms="race|rasse|raza|etnia|etnic[oa]|caste|casta|kaste|tribe|tribal|minority|bame",
        alone="colou?r|eth|black|white|asian|roma",
    ),
    "nationality, origin or immigration status": Names(
        stems="nationalit|nacionalidad|citizen|national origin|(?:country|place|nation) (?:of )?origin|origin country"
        "|(?:native|home|passport) country|migra(?:nt|tion (?:status|background)|tionshinter|tori)|immigra|inmigra"
        "|refugee|asylum|foreign (?:worker|national|born)|foreigner|naturali[sz]|residency status|resident status"
        "|permanent residen|(?:residence|residency|work) permit|visa (?:status|type|class|categ)|green card"
        "|staatsang|staatsb(?:ue|u)rger|herkunftsland|aufenthalts|auslander|auslaender|citoyen|pays (?:d )?origine"
        "|titre (?:de )?sejour|ciudadan|pais (?:de )?origen|extranjer[oi]|permiso (?:de )?residencia",
        terms="natl origin|nat origin|natlty|natnlty|ctzn|ctznshp|ctzshp|non resident|expat|etranger",
        alone="origin|origine|origen|herkunft|nation|national|nat|natl|residency|resident|residence status|visa"
        "|passport|foreign|cob|alien",
    ),
    "language": Names(
        stems="language|mother tongue|native speaker|english (?:speak|proficien)|speaks english|sprache|idioma",
        terms="lang|langue|lengua",
    ),
    "religion or belief": Names(
        stems="religi|konfession|muslim|catholic|protestant|jewish|hindu|kirchensteuer|church (?:tax|member|attend)",
        terms="creed|relig|glaube",
        alone="faith|belief|church|christian|confession|denomination",
    ),
    "disability or health": Names(
        stems="disabilit|disabled|handicap|wheelchair|illness|disease|diagnos[ie]s|mental health|physical health"
        "|health (?:status|condition|problem|issue)|medical (?:condition|history|status|record)|sick (?:leave|days)"
        "|genetic|behinder|gesundheitszustand|krankheit|invalidit|invalidez|maladie|etat (?:de )?sante|discapaci"
        "|minusval|enfermedad|estado (?:de )?salud",
        terms="disab|hiv|bmi|smoker|chronically ill",
        alone="health|sick|blind|deaf|impairment|impaired|gesundheit|sante|salud",
    ),
    "union membership": Names(
        stems="union member|(?:trades?|labou?r) union|unioni[sz]ed|union (?:dues|affil)|gewerkschaft|sindical",
        terms="syndicat|syndicale?|syndique|sindicato",
        alone="union",
    ),
    "political opinion": Names(
        stems="political (?:opinion|view|part|affil|belief|orient|lean|pref)|party (?:affil|member)|politische"
        "|parteizugeh|parteimitglied|(?:opinions?|parti) politique|(?:opinion|afiliacion|partido|ideologia) politic",
        terms="politics|voting (?:intention|preference)",
        alone="political|partei",
    ),
    "military service": Names(stems="veteran|military (?:status|service)"),
    "postcode": Names(
        stems="zip code|post code|postal|postleitzahl|census tract", terms=r"zip\d*|plz|addr zip|post cd|pin code"
    ),
}


def refuse_protected(columns: Iterable[str]) -> None:
    """Stop if any of a table's `extra_` columns is named after a protected attribute."""
    extras = [column for column in columns if column.lower().startswith(EXTRA_PREFIX)]
    if faults := [f"{column!r} cannot be a feature: {why}." for column in extras if (why := protection(column))]:
        raise InputError(f"{' '.join(faults)} Remove {'it' if len(faults) == 1 else 'them'} from the table.")


def protection(column: str) -> str | None:
    """Why a column may never be a feature, or None."""
    attribute = protected_attribute(column)
    return attribute and f"it names the borrower's {attribute}, and protected attributes never enter the model"


def words_of(name: str) -> str:
    """Lower-case words without accents: `DOBYear2` is `dob year 2`."""
    plain = "".join(char for char in unicodedata.normalize("NFKD", name) if not unicodedata.combining(char))
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=[A-Za-z])(?=\d)|(?<=\d)(?=[A-Za-z])", " ", plain)
    return " ".join(re.findall(r"[^\W_]+", parted.casefold())).removeprefix("extra ")


def protected_attribute(name: str) -> str | None:
    """What a column of this name tells about the borrower, if that is protected."""
    # Capitals may part words, or be an accident as in `SEx`.
    spellings = [INNOCENT.sub("other", words_of(spelling)) for spelling in (name, name.casefold())]
    return next((attribute for attribute, pattern in _patterns().items() if any(map(pattern.search, spellings))), None)


@cache
def _patterns() -> dict[str, re.Pattern[str]]:
    def pattern(names: Names) -> re.Pattern[str]:
        before, after = f"(?:(?:{OWNER}) ){{0,3}}", f"(?: (?:{DETAIL})){{0,4}}"
        forms = [
            names.stems,
            names.terms and rf"\b{before}(?:{names.terms}){after}\b",
            names.alone and f"^{before}(?:{names.alone}){after}$",
        ]
        return re.compile("|".join(filter(None, forms)).replace(" ", " ?"))

    return {attribute: pattern(names) for attribute, names in ATTRIBUTES.items()}
