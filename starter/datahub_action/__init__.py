"""The DataHub action that forwards events to Rootcase, and its set-up."""
