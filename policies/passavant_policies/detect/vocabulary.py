"""The words that announce a value, in English and French, without accents. Commas separate them."""

from passavant_policies.classes import DataClass


def terms(text: str) -> tuple[str, ...]:
    return tuple(" ".join(term.split()) for term in text.split(","))


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These are labels in prose as well as names of fields.
NATIONAL_IDS = terms("""
    ssn, social security, itin, tin, taxpayer, tax id, tax number, tax identification, tax reference,
    tax file number, sin, social insurance, nas, assurance sociale, national insurance, nino, ni number,
    ni no, utr, nhs, chi number, medicare, mbi, medicaid, health card, health number, ohip, ramq,
    assurance maladie, national id, national number, national register, national registry, identity card,
    id card, identity number, personal number, residence permit, resident card, green card, alien number,
    uscis, brp, nir, securite sociale, secu, numero ss, n ss, num ss, nss, insee, carte vitale,
    numero fiscal, n fiscal, identifiant fiscal, spi, carte d identite, carte identite, carte nationale,
    piece d identite, cni, titre de sejour, carte de sejour, titre sejour, numero etranger,
    registre national, numero national, niss, avs, ahv, bsn, burgerservicenummer, dni, nie, nif,
    codice fiscale, fiscal code, pesel, pps, ppsn, steuer id, steueridentifikationsnummer, idnr,
    personalausweis, sozialversicherungsnummer, personnummer, cpr, cnp, aadhaar, cpf, curp""")
PASSPORTS = terms("passport, passports, passeport, passeports, reisepass, pasaporte")
LICENCES = terms("""
    driver s license, driver s licence, drivers license, drivers licence, driver license, driver licence,
    driving licence, driving license, dl, dln, cdl, dvla, permis de conduire, permis conduire,
    numero de permis, numero permis, son permis, mon permis, votre permis, permis n, neph, license number,
    licence number, his license, her license, my license, his licence, her licence, my licence""")
ACCOUNTS = terms("""
    account number, account no, account num, acct, a c, bank account, checking, chequing, savings account,
    current account, numero de compte, numero compte, n de compte, no de compte, compte bancaire, compte n,
    compte courant, compte cheques, rib, bban, folio, kontonummer""")
CARDS = terms("card number, card no, credit card, debit card, carte bancaire, numero de carte, numero carte")
PHONES = terms("""
    phone, telephone, tel, mobile, cell, cellphone, fax, whatsapp, landline, portable, cellulaire, gsm,
    msisdn, contact number, callback number""")
CALLS = terms("""
    call, called, calling, text, reach, reached, ring, dial, sms, my number, his number, her number,
    joindre, joignable, appeler, appelez, rappeler, rappelez, mon numero, son numero""")
BIRTHS = terms("""
    date of birth, dates of birth, birth date, birthdate, birthday, birthdays, bday, dob, dobs, d o b, born,
    date de naissance, dates de naissance, date naissance, naissance, ddn, ne le, nee le, ne e le, nes le,
    nees le, geburtsdatum""")
PASSWORDS = terms("""
    password, passwd, pwd, pw, passphrase, passcode, mot de passe, mdp, api key, apikey, secret key,
    access key, private key, client secret, api secret, app secret, signing key, encryption key, account key,
    access token, auth token, api token, refresh token, session token, bearer token, id token, bot token,
    cle api, cle d api, cle secrete, cle privee, jeton d acces, recovery code, backup code""")
PINS = terms("""
    pin, cvv, cvv2, cvc, cvc2, security code, verification code, one time code, otp, 2fa code, access code,
    door code, cryptogramme, code secret, code confidentiel, code de securite, code de verification,
    code d acces, sms code, code sms, code recu, login code,
    digicode, nip""")
FINANCES = terms("""
    credit score, credit rating, fico, fico score, income, salary, wages, net worth, net pay, gross pay,
    debts, monthly debt, total debt, account balance, bank balance, debt to income, dti, salaire,
    salaires, revenu, revenus, revenu fiscal de reference, remuneration, dettes, cote de credit,
    score de credit, solde du compte""")
CONDITIONS = terms("""
    diagnosis, diagnoses, allergies, allergy, medication, medications, medical history, medical condition,
    medical conditions, health condition, blood type, blood group, hiv status, disabilities, symptoms,
    chief complaint, allergie, pathologie, pathologies, antecedents, groupe sanguin, medicaments, symptomes,
    traitement en cours""")

# Names of fields, wherever they stand in a key: `applicantDateOfBirth`, `salaire_net`.
FIELDS: dict[str, tuple[str, ...]] = {
    DataClass.PERSON: terms("""
        first name, last name, middle name, given name, given names, family name, surname, forename,
        forenames, maiden name, fname, lname, nickname, prenom, prenoms, nom de famille, nom famille,
        nom de naissance, nom naissance, nom de jeune fille, nom d usage, nom usage, nom complet,
        patronyme, name on card, cardholder, account holder, next of kin"""),
    DataClass.EMAIL: terms("email, emails, courriel, email address, adresse email, adresse mail"),
    DataClass.PHONE: (*PHONES, "phones"),
    DataClass.CARD: (*CARDS, "cc number"),
    DataClass.IBAN: ("iban",),
    DataClass.BANK_ACCOUNT: ACCOUNTS,
    DataClass.NATIONAL_ID: NATIONAL_IDS,
    DataClass.PASSPORT: PASSPORTS,
    DataClass.DRIVER_LICENSE: LICENCES,
    DataClass.ADDRESS: terms("""
        address, addresses, addr, street, address line, adresse, adresses, domicile, postcode, postal code,
        zip code, code postal"""),
    DataClass.DATE_OF_BIRTH: (*BIRTHS, "birth year", "year of birth"),
    DataClass.IP: terms("ip address, adresse ip, remote addr"),
    DataClass.SECRET: (*PASSWORDS, *terms("secret, passwords, db pass, smtp pass")),
    DataClass.FINANCIAL: (
        *FINANCES,
        *terms("debt, wage, earnings, liabilities, savings, epargne, patrimoine"),
    ),
    DataClass.HEALTH: (
        *CONDITIONS,
        *terms("icd, icd10, prescription, prescriptions, ordonnance, maladie, bmi"),
    ),
}
# Names that tell only when they are the whole key: `token`, but not `next_page_token`.
WHOLE_FIELDS: dict[str, tuple[str, ...]] = {
    DataClass.CARD: terms("pan, card, cc, carte"),
    DataClass.BANK_ACCOUNT: terms("account, compte"),
    DataClass.DRIVER_LICENSE: terms("permis, licence, license"),
    DataClass.ADDRESS: terms("zip, rue"),
    DataClass.HEALTH: terms("diagnostic, treatment, medical, medical notes, clinical notes, lab results"),
}
# Facts about a person that a mere yes or no discloses: `hiv_positive`, `isInArrears`.
FACTS = {
    DataClass.HEALTH: word_set("""
        hiv vih aids sida hepatitis hepatite diabetes diabetic diabete diabetique pregnant pregnancy enceinte
        grossesse smoker smokes smoking tobacco fumeur fumeuse cancer asthma asthme hypertension epilepsy
        epilepsie depression anxiety dementia disability handicap invalidite allergic allergique allergies
        illness disease maladie ald alcoholic addiction vaccinated vaccine immunocompromised hospitalized
        hospitalised hospitalise covid covid19 preexisting"""),
    DataClass.FINANCIAL: word_set("""
        bankrupt bankruptcy bankruptcies insolvent arrears delinquent defaulted foreclosure foreclosed
        repossession overdrawn garnishment ccj ccjs faillite surendette surendettement impayes ficp"""),
}
# The only other words that such a key may hold, besides a role: `cancer_covered` is about a policy.
AROUND_FACTS = word_set("""
    is has had was ever in of non positive negative status history flag prior previous past current currently
    recent family declared filed diagnosed tested use user type 1 2 b c heart chronic mental terminal serious
    condition conditions mortgage rent est a en positif chronique""")
# A key that holds one of these words is about the value, not the value: `email_verified`, `min_credit_score`.
ABOUT = word_set("""
    type types kind format status statut state etat count length len size enabled required verified valid
    validated is has policy url uri endpoint path file field label description title hint placeholder pattern
    regex example default expiry expires expiration expire issued issue updated created changed at ttl min max
    minimum maximum threshold limit average avg median currency devise unit unite period frequency source
    provider method mode country pays version template subject body error reset rotation ref arn strength tax
    rate taux band range category model brand carrier os app plan consent opt preference place lieu use system
    mac server host bind listen wallet contract memory web base phase last4 masked id uuid name nom date
    operating fixed statement check checks verification level color colour style index schema properties
    header prefix env var""")
ROLES = word_set("""
    applicant coapplicant borrower coborrower customer client patient user person people employee member
    holder policyholder owner contact spouse partner child children dependent dependant beneficiary
    beneficiaries guarantor cosigner tenant landlord buyer seller passenger traveler traveller guest
    driver insured claimant witness doctor physician nurse recipient sender payee payer author candidate
    student parent mother father guardian manager signer signatory subscriber caller attendee resident
    individual kin assignee reviewer emprunteur coemprunteur demandeur assure assuree souscripteur
    titulaire beneficiaire conjoint enfant locataire proprietaire salarie employe utilisateur personne
    patiente cliente medecin conducteur passager voyageur destinataire expediteur garant adherent candidat
    temoin auteur acheteur vendeur""")
THINGS = word_set("""
    skill product item plan company organization organisation org employer bank lender insurer business vendor
    merchant agent tool function model file artifact project service app package campaign store hotel city
    country event metric provider brand category team queue table column header extension dataset repo job
    produit article societe entreprise banque fichier projet campagne offre ville agence outil""")
