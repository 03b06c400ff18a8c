"""The statuses that riskxl knows, by language, in lower case and without accents.

Words that registers use both ways, such as Mitigated, Transferred and Duplicate, are in neither.
"""

OPEN_STATUSES = {
    "en": "open, opened, reopened, re opened, active, live, current, new, ongoing, on going, "
    "identified, emerging, assessed, analysed, analyzed, reviewed, approved, accepted, accept, "
    "risk accepted, tolerated, tolerate, treat, treating, mitigate, mitigating, monitor, "
    "monitored, monitoring, watch, watching, watchlist, escalated, overdue, pending, on hold, "
    "unresolved, unmitigated, untreated, not closed, not started, in progress, in review, "
    "under review, in treatment, under treatment, being treated, in mitigation, in remediation, "
    "mitigation planned, mgmt reviewed, review, attest",
    "de": "offen, aktiv, neu, laufend, identifiziert, bewertet, akzeptiert, uberwacht, "
    "in bearbeitung, in arbeit, in prufung, wiedereroffnet",
    "fr": "ouvert, ouverte, rouvert, actif, nouveau, identifie, evalue, accepte, surveille, "
    "en cours, en attente, en traitement",
    "es": "abierto, abierta, reabierto, activo, activa, nuevo, vigente, identificado, evaluado, "
    "aceptado, pendiente, en curso, en proceso, en progreso, en tratamiento, en seguimiento",
    "pt": "aberto, aberta, reaberto, ativo, ativa, novo, avaliado, aceito, aceite, pendente, "
    "monitorado, em aberto, em andamento, em curso, em tratamento",
}

CLOSED_STATUSES = {
    "en": "closed, retired, archived, withdrawn, cancelled, canceled, resolved, inactive, "
    "obsolete, deleted",
    "de": "geschlossen, abgeschlossen, erledigt, archiviert, inaktiv, entfallen, geloscht, "
    "zuruckgezogen, storniert",
    "fr": "clos, cloture, cloturee, ferme, fermee, archive, archivee, annule, annulee, "
    "inactif, resolu, retire, supprime",
    "es": "cerrado, cerrada, archivado, archivada, cancelado, cancelada, inactivo, inactiva, "
    "resuelto, retirado, obsoleto",
    "pt": "fechado, fechada, encerrado, encerrada, arquivado, arquivada, inativo, inativa, "
    "resolvido",
}
