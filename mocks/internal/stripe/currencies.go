package stripe

// minChargeAmounts holds, in minor units, the minimums of docs.stripe.com/currencies. Stripe derives that of any other
// currency from an exchange rate, so the mock applies none.
var minChargeAmounts = map[string]int64{
	"aed": 200, "aud": 50, "brl": 50, "cad": 50, "chf": 50, "czk": 1500, "dkk": 250, "eur": 50, "gbp": 30, "hkd": 400, "huf": 17500, "inr": 50,
	"jpy": 50, "mxn": 1000, "myr": 200, "nok": 300, "nzd": 50, "pln": 200, "ron": 200, "sek": 300, "sgd": 50, "thb": 1000, "usd": 50,
}

// amountSteps holds the currencies whose amounts have trailing digits that must be zero.
var amountSteps = map[string]int64{"isk": 100, "ugx": 100, "bhd": 10, "jod": 10, "kwd": 10, "omr": 10, "tnd": 10}

func validateChargeAmount(amount int64, currency string) *apiError {
	if minAmount := minChargeAmounts[currency]; amount < minAmount {
		return newParamError("amount", "amount_too_small", "The amount must be at least %d minor units of %s, not %d.", minAmount, currency, amount)
	}
	if step := amountSteps[currency]; step != 0 && amount%step != 0 {
		return newParamError("amount", "", "An amount in %s must be a multiple of %d, not %d.", currency, step, amount)
	}
	return validateMaxAmount("amount", amount)
}
