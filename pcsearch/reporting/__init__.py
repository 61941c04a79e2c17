"""What a study found: tables, the verdict, exported configs, the report and dashboard."""
