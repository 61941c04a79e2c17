"""From a user's folders and tables to checked, labelled samples and their splits."""
