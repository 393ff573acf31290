// Local callers may call approved agents, local agents see everything, and the rest is redacted.
// Permits only, so that a team can widen this pack with a permit and tighten it with a forbid.

@id("default-local-callers")
permit (principal, action == Action::"call", resource)
when { principal.zone == "local" };

@id("default-local-sees-all")
permit (principal, action in [Action::"disclose", Action::"disclose_unsafe"], resource)
when { resource.zone == "local" };

@id("default-redact")
permit (principal, action == Action::"redact", resource)
unless { context.class == "SECRET" || context.class == "UNINSPECTABLE" };
