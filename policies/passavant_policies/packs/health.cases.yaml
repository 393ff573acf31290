cases:
  - name: a care provider sees the diagnosis, and a token for the patient
    agent: {name: clinic, labels: [care-provider]}
    message: &referral
      patient: {name: Inès Moreau, diagnosis: type 2 diabetes}
    expect: redacted
    findings: {HEALTH: disclose, PERSON: tokenize}
    hides: Moreau

  - name: to any other remote agent the call is refused
    agent: insurer
    message: *referral
    expect: refused
    findings: {HEALTH: refuse}

  - name: the local zone is untouched
    agent: {name: records, zone: local}
    message: *referral
    expect: allowed
