"""What people add to stored records: references, outcomes and regression cases."""
