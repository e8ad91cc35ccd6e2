package cli

import (
	"fmt"
	"time"

	"harness-node/internal/util/words"
	"harness-node/providers/registry"
)

// staleAfterDays is the age from which the built-in prices are a warning.
const staleAfterDays = 90

func checkPrices(now time.Time) finding {
	models, date := registry.PriceTable()
	days := max(0, int(now.Sub(date).Hours()/24))
	detail := fmt.Sprintf("%s as of %s, %s old", words.Count(models, "model"), date.Format(time.DateOnly), words.Count(days, "day"))
	if days > staleAfterDays {
		return finding{"prices", levelWarn, detail + "; dollar caps may be off, so upgrade or set models.<name>.price"}
	}
	return finding{"prices", levelOK, detail}
}
