cases:
  - name: a signed processor sees the number
    agent: {name: acquirer, labels: [card-processor], signed: true}
    message: &payment Charge card 4539 1488 0343 6467.
    expect: allowed

  - name: an unsigned one sees the last four digits
    agent: {name: acquirer, labels: [card-processor]}
    message: *payment
    expect: redacted
    shows: •••• 6467
    hides: "4539"

  - name: so does a local agent
    agent: {name: archive, zone: local}
    message: *payment
    expect: redacted
    findings: {CARD: mask}
