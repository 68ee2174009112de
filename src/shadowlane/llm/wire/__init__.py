"""The messages of model providers, read into one shape. Reasoning never gets past here."""
