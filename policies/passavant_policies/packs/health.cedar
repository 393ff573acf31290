// Health data reaches only remote agents labelled "care-provider", and they get tokens in place of names.

@id("health-provider-sees-it")
permit (principal, action == Action::"disclose", resource)
when { resource.labels.contains("care-provider") && context.class == "HEALTH" };

@id("health-provider-gets-tokens")
permit (principal, action == Action::"tokenize", resource)
when { resource.labels.contains("care-provider") && context.class == "PERSON" };

// The words around a redacted diagnosis can still give it away, so the call is refused.
@id("health-nobody-else")
forbid (principal, action in Action::"cross", resource)
when { resource.zone == "remote" && context.class == "HEALTH" }
unless { resource.labels.contains("care-provider") };
