"""What runs in the process of a trial. It imports little, since each worker pays for that."""
