classes:
  STAFF_NUMBER:
    patterns: ['EMP-\d{6}']
