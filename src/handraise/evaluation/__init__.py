"""Methods side by side: baselines, metrics and reports."""
