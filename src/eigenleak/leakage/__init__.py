"""Membership design, signals, attacks and ROC figures. Arrays in, arrays out."""
