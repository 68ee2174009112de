"""The report as one HTML file, and the same views served live with the review queue."""
