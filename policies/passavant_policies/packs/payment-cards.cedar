// Card numbers are masked, in the local zone too, except for signed agents labelled "card-processor".

@id("cards-processor-sees-them")
permit (principal, action == Action::"disclose", resource)
when { context.class == "CARD" && resource.labels.contains("card-processor") && resource.signed };

@id("cards-nobody-else")
forbid (principal, action in [Action::"disclose", Action::"tokenize"], resource)
when { context.class == "CARD" }
unless { resource.labels.contains("card-processor") && resource.signed };

@id("cards-last-four")
permit (principal, action == Action::"mask", resource)
when { context.class == "CARD" };
