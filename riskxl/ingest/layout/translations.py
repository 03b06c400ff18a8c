"""Words of headers in other languages, by their English equivalent. Written without accents."""

import re
from unicodedata import combining, normalize

_TRANSLATIONS = {
    "German": {
        "id": "kennung, nummer, lfd nr, risikonummer, risikonr, risiko nr, risiko id",
        "risk": "risiko, risikoname, risikobezeichnung, risikotitel",
        "name": "bezeichnung, titel",
        "scenario": "szenario, risikoszenario",
        "description": "beschreibung, risikobeschreibung",
        "category": "kategorie, risikokategorie, risikoart",
        "owner": "verantwortlich, verantwortlicher, risikoeigner, risikoverantwortlicher",
        "business unit": "geschaftsbereich, geschaftseinheit",
        "expert": "experte",
        "rationale": "begrundung",
        "currency": "wahrung",
        "distribution": "verteilung",
        "date": "datum",
        "frequency": "haufigkeit, eintrittshaufigkeit, frequenz",
        "probability": "wahrscheinlichkeit, eintrittswahrscheinlichkeit, ew",
        "vulnerability": "verwundbarkeit",
        "loss": "schaden, schadenshohe, schadenhohe, schadensumme, schadenssumme, verlust",
        "impact": "auswirkung, auswirkungen, schadensausmass, schadenausmass, schadensausmaß",
        "amount": "betrag",
        "cost": "kosten",
        "min": "minimal, minimaler, minimale",
        "max": "maximal, maximaler, maximale",
        "most likely": "wahrscheinlich, wahrscheinlichster, wahrscheinlichster wert",
        "low": "untergrenze",
        "high": "obergrenze",
        "per year": "pro jahr, je jahr, jahrlich, jahrliche, jahrlicher",
        "per month": "pro monat, je monat, monatlich",
        "thousands": "tausend",
        "millions": "millionen",
        "percent": "prozent",
        "inherent": "brutto, vor massnahmen, vor maßnahmen",
        "current": "aktuell, aktuelle, aktueller",
        "residual": "netto, nach massnahmen, nach maßnahmen",
        "inherent loss": "bruttoschaden",
        "residual loss": "nettoschaden",
    },
    "French": {
        "id": "identifiant, numero, n°",
        "risk": "risque",
        "name": "nom, intitule, libelle, titre",
        "category": "categorie",
        "owner": "proprietaire, responsable",
        "business unit": "unite operationnelle",
        "currency": "devise",
        "frequency": "frequence",
        "probability": "probabilite",
        "likelihood": "vraisemblance",
        "occurrence": "survenance",
        "vulnerability": "vulnerabilite",
        "loss": "perte, pertes",
        "financial impact": "impact financier",
        "severity": "gravite",
        "amount": "montant",
        "cost": "cout",
        "most likely": "le plus probable, la plus probable, plus probable",
        "low": "borne basse, borne inferieure",
        "high": "borne haute, borne superieure",
        "per year": "par an, annuel, annuelle",
        "per month": "par mois, mensuelle",
        "thousands": "milliers",
        "inherent": "brut, brute, inherente",
        "current": "actuel, actuelle",
        "residual": "residuel, residuelle, nette",
        "of": "du, de, d', d’, de la",
        "in": "en",
    },
    "Spanish": {
        "id": "codigo, identificador",
        "risk": "riesgo",
        "name": "nombre, titulo",
        "scenario": "escenario",
        "description": "descripcion",
        "category": "categoria",
        "owner": "propietario",
        "business unit": "unidad de negocio",
        "currency": "moneda, divisa",
        "distribution": "distribucion",
        "date": "fecha",
        "frequency": "frecuencia",
        "probability": "probabilidad",
        "occurrence": "ocurrencia",
        "vulnerability": "vulnerabilidad",
        "loss": "perdida, perdidas",
        "impact": "impacto",
        "financial impact": "impacto economico, impacto financiero",
        "consequence": "consecuencia",
        "severity": "severidad, gravedad",
        "amount": "importe, monto",
        "cost": "coste, costo",
        "min": "minimo, minima",
        "max": "maximo, maxima",
        "most likely": "mas probable",
        "per year": "por ano, al ano, anual",
        "per month": "por mes, al mes, mensual",
        "thousands": "miles",
        "millions": "millones",
        "of": "del",
    },
    "Portuguese": {
        "risk": "risco",
        "name": "nome",
        "scenario": "cenario",
        "description": "descricao",
        "owner": "responsavel, proprietario",
        "business unit": "unidade de negocio",
        "currency": "moeda",
        "distribution": "distribuicao",
        "frequency": "frequencia",
        "probability": "probabilidade",
        "occurrence": "ocorrencia",
        "vulnerability": "vulnerabilidade",
        "loss": "perda, perdas, prejuizo",
        "financial impact": "impacto financeiro",
        "consequence": "consequencia",
        "severity": "severidade, gravidade",
        "cost": "custo",
        "most likely": "mais provavel",
        "per month": "mensal",
        "thousands": "milhares",
        "millions": "milhoes",
        "inherent": "inerente",
        "current": "atual",
        "of": "do, da",
        "in": "em",
    },
}
_ENGLISH = {
    phrase.casefold(): english
    for words in _TRANSLATIONS.values()
    for english, phrases in words.items()
    for phrase in phrases.split(", ")
}
_PHRASE = re.compile(
    r"(?<![^\W_])(?:{})(?:(?![^\W_])|(?<=['’]))".format(
        "|".join(map(re.escape, sorted(_ENGLISH, key=len, reverse=True)))
    ),
    re.IGNORECASE,
)


def remove_accents(text: str) -> str:
    return "".join(character for character in normalize("NFD", text) if not combining(character))


def translate_header(header: str) -> str:
    """`header` with each known word in English: "Perte (k€)" is "loss (k€)"."""
    unaccented = remove_accents(header).replace("ß", "ss").replace("_", " ")
    return _PHRASE.sub(lambda found: f" {_ENGLISH.get(found[0].casefold(), found[0])} ", unaccented)
