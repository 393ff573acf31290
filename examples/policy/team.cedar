// One field, to one agent, from one caller.
@id("underwriter-sees-income")
permit (principal == Agent::"broker", action == Action::"disclose", resource == Agent::"underwriter")
when { context.class == "FINANCIAL" && context.path == "message.parts[].data.applicant.income" };

// Every remote agent gets the last four digits of a card.
@id("cards-masked")
permit (principal, action == Action::"mask", resource)
when { context.class == "CARD" };

// A call that holds a passport number does not leave.
@id("no-passports")
forbid (principal, action in Action::"cross", resource)
when { context.class == "PASSPORT" && resource.zone == "remote" };

// In the local zone, only agents labelled "hr" see staff numbers. The others get the next rung.
@id("staff-numbers-for-hr")
forbid (principal, action == Action::"disclose", resource)
when { context.class == "STAFF_NUMBER" }
unless { resource.labels.contains("hr") };

// Only the broker may call the underwriter.
@id("broker-alone")
forbid (principal, action == Action::"call", resource == Agent::"underwriter")
unless { principal == Agent::"broker" };

// Health data leaves only once a person has read the message.
@id("health-after-review")
forbid (principal, action in Action::"cross", resource)
when { context.class == "HEALTH" && resource.zone == "remote" && !context.reviewed };
