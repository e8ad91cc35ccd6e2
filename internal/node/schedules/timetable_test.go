package schedules

import (
	"strings"
	"testing"
	"time"

	"harness-node/internal/util/must"
)

func TestAScheduleFiresOnceAcrossAChangeOfDaylightSavingTime(t *testing.T) {
	for _, c := range []struct{ cron, zone, from, want string }{
		{"30 2 * * *", "America/New_York", "2027-03-13T00:00:00-05:00", "13 02:30 EST, 14 03:30 EDT, 15 02:30 EDT"},
		{"30 1 * * *", "America/New_York", "2027-11-06T00:00:00-04:00", "06 01:30 EDT, 07 01:30 EDT, 08 01:30 EST"},
		{"30 2 * * *", "Europe/Berlin", "2027-03-27T00:00:00+01:00", "27 02:30 CET, 28 03:30 CEST, 29 02:30 CEST"},
		{"30 2 * * *", "Europe/Berlin", "2027-10-30T00:00:00+02:00", "30 02:30 CEST, 31 02:30 CET, 01 02:30 CET"},
		{"@daily", "America/Havana", "2027-03-12T12:00:00-05:00", "13 00:00 CST, 14 01:00 CDT, 15 00:00 CDT"},
		{"0 * * * *", "Europe/Berlin", "2027-10-31T01:30:00+02:00", "31 02:00 CEST, 31 02:00 CET, 31 03:00 CET"},
		{"@every 90m", "Europe/Berlin", "2027-03-28T00:00:00+01:00", "28 01:30 CET, 28 04:00 CEST, 28 05:30 CEST"},
	} {
		times, at := must.Get(parseTimetable(c.cron, c.zone)), must.Get(time.Parse(time.RFC3339, c.from))
		var firings []string
		for range 3 {
			at = times.following(at, at.Add(time.Second))
			firings = append(firings, at.In(times.zone).Format("02 15:04 MST"))
		}
		if got := strings.Join(firings, ", "); got != c.want {
			t.Errorf("%s in %s: got %s, want %s", c.cron, c.zone, got, c.want)
		}
	}
}

func TestSundayIsAlsoTheSeventhDay(t *testing.T) {
	saturday := time.Date(2030, 1, 5, 12, 0, 0, 0, time.UTC)
	for days, want := range map[string]time.Weekday{"7": time.Sunday, "3,7": time.Sunday, "5-7": time.Sunday, "7-7": time.Sunday, "1-7/2": time.Sunday, "2-7/2": time.Tuesday, "*/7": time.Sunday, "mon-sun": time.Sunday} {
		if times, err := parseTimetable("0 2 * * "+days, ""); err != nil || times.next(saturday).Weekday() != want {
			t.Errorf("%s: %v, or not a %s", days, err, want)
		}
	}
}
