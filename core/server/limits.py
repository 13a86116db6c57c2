"""What one visitor of a shared app may ask of the host's computer."""

UPLOAD_MB = 200
UNPACKED_BYTES = 300_000_000
PHOTOS = 300
"""On the Diagnose page, and in a survey."""
SURVEYS = 5
JOB_PHOTOS = 1000
JOB_SECONDS = 600
JOBS = 20
MODELS = 10
EXPLAINED_PHOTOS = 4
"""Photos times models, in a figure or a check of faithfulness."""
ROOM_PHOTOS = 100
"""In the class set."""
