title: Nothing is wrong
story: >-
  New days arrive with only the usual oddities: checks sent twice, voided checks, staff with no
  email address. Every check passes, and no incident may be raised.
