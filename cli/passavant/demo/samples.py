"""Made-up applications, with the names and numbers that specimens use."""

from passavant.demo.broker import Application

BORDERLINE = Application(
    applicant={
        "name": "Jane Doe",
        "email": "jane.doe@example.org",
        "ssn": "219-09-9999",
        "date_of_birth": "1987-04-12",
        "phone": "+1 217 555 0142",
        "card_number": "4012 8888 8888 1881",
    },
    finances={"annual_income": 96_000, "monthly_debts": 1_150, "credit_score": 688, "loan": 328_000},
    home={"address": "418 Maple Street, Springfield, IL 62704", "price": 410_000, "square_feet": 1_900},
)
SOUND = Application(
    applicant={"name": "John Roe", "email": "john.roe@example.org", "phone": "+1 541 555 0177"},
    finances={"annual_income": 185_000, "monthly_debts": 400, "credit_score": 790, "loan": 380_000},
    home={"address": "27 Alder Avenue, Springfield, OR 97477", "price": 560_000, "square_feet": 2_050},
)
OVERSTRETCHED = Application(
    applicant={"name": "Mary Major", "email": "mary.major@example.org", "date_of_birth": "1994-11-03"},
    finances={"annual_income": 52_000, "monthly_debts": 900, "credit_score": 605, "loan": 300_000},
    home={"address": "9 Birch Lane, Springfield, IL 62704", "price": 315_000, "square_feet": 1_500},
)

API_KEY = "demo-7f3Kq9ZtW2xLp8Rv"
