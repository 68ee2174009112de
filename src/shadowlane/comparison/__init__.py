"""From stored records to a report."""
