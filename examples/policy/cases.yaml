cases:
  - name: the underwriter sees the income, and no other amount
    caller: broker
    agent: underwriter
    message: {applicant: {name: Inès Moreau, income: 58400}, guarantor: {income: 91250}}
    expect: redacted
    findings: {PERSON: redact}
    shows: ["58400"]
    hides: ["91250"]

  - name: cards are masked
    agent: rates
    message: Charge card 4539 1488 0343 6467.
    expect: redacted
    shows: •••• 6467

  - name: a passport number refuses the call
    agent: rates
    message: {passport_number: 18AB12345}
    expect: refused
    findings: {PASSPORT: refuse}

  - name: a local agent gets no staff number
    agent: {name: archive, zone: local}
    message: Leave for EMP-204981 is approved.
    expect: redacted
    findings: {STAFF_NUMBER: redact}

  - name: unless it is in HR
    agent: {name: payroll, zone: local, labels: [hr]}
    message: Leave for EMP-204981 is approved.
    expect: allowed

  - name: nobody else calls the underwriter
    agent: underwriter
    message: Hello
    expect: refused

  - name: health data waits for a person
    agent: rates
    message: {diagnosis: type 2 diabetes}
    expect: held
