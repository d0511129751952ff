"""A team at work around the clock: submissions, review, tokens and webhooks."""
