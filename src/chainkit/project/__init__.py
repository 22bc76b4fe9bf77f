"""Project storage: submissions, drafts, queues and adjudication."""
