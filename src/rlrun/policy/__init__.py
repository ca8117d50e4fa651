"""What a policy is and how it steps, for one robot or a batch. Nothing here reads an export."""
