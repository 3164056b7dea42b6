"""Results for people: sentences, tables, figures and pages."""
