cases:
  - name: the underwriter sees the income, and not whose it is
    agent: {name: underwriter, labels: [underwriter]}
    message: &application
      applicant:
        name: Inès Moreau
        date_of_birth: 1987-03-14
        annual_income: 58400
        iban: FR14 2004 1010 0505 0001 3M02 606
      address: 12 rue des Lilas, 69003 Lyon
    expect: redacted
    findings: {FINANCIAL: disclose, PERSON: tokenize, IBAN: mask, ADDRESS: redact}
    shows: ["58400", •••• 2606]
    hides: [Moreau]

  - name: the valuer sees the address alone
    agent: {name: valuer, labels: [valuer]}
    message: *application
    expect: redacted
    findings: {ADDRESS: disclose, FINANCIAL: redact, PERSON: redact}

  - name: a signed credit bureau sees who applies
    agent: {name: bureau, labels: [credit-bureau], signed: true}
    message: *application
    expect: redacted
    findings: {PERSON: disclose, DATE_OF_BIRTH: disclose, FINANCIAL: redact}

  - name: an unsigned one does not
    agent: {name: bureau, labels: [credit-bureau]}
    message: *application
    expect: redacted
    hides: [Moreau, "1987"]

  - name: health data refuses the call
    agent: {name: underwriter, labels: [underwriter]}
    message: {diagnosis: type 2 diabetes}
    expect: refused
