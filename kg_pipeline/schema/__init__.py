"""What every other folder speaks: ids, events, tables, findings, results and errors."""
