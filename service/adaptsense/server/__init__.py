"""What the service does, free of HTTP and of the job queue. Functions here own their transactions."""
