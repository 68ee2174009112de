"""From stored records to figures: the measures, their estimates and their slices."""
