"""Statistics and figures from a runs table. `eigenleak.analysis.report.write_report` is the way in."""
