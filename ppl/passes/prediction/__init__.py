"""The passes that carry a fitted model forward: to replicates, new rows, forecasts and interventions."""
