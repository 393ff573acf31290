# The team's own classes of data, published with the policy. Policies name them like the built-in ones:
#   context.class == "EMPLOYEE_ID"
classes:
  EMPLOYEE_ID:
    patterns: ['\bEMP-\d{6}\b']
    fields: [employee_id, matricule]
  PROJECT:
    words: [Blue Heron, Opération Mistral]
  # A built-in class takes more of each kind too.
  HEALTH:
    fields: [care_pathway]

# Values that are never a finding, such as the firm's own.
allowed:
  - 12 Harbour Street, Bristol BS1 4RN
  - help@mortgages.example
  - +44 117 496 0000
