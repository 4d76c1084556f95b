"""One module for each detector, named as its alarms name it.

It has `of_models(estate)`, or `of_table(series, at, limits)` if it reads each table's history.
"""
