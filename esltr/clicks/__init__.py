"""From searches to judgments: clean, group queries, fit the DBN, calibrate."""
