package schedules

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a container's image often has no zones

	"github.com/robfig/cron/v3"
)

// everyHour is the hour field of a cron text that names all hours.
const everyHour = 1<<24 - 1

// timetable says when a schedule fires.
type timetable struct {
	times cron.Schedule
	zone  *time.Location
}

// parseTimetable's error names the field that is wrong.
func parseTimetable(text, zoneName string) (t timetable, err error) {
	if t.zone, err = time.LoadLocation(zoneName); err != nil || zoneName == "Local" { // nodes may differ in that
		return t, fmt.Errorf("timezone: %.80q is not the name of a zone, such as Europe/Berlin", zoneName)
	}
	text = strings.TrimSpace(text)
	if strings.Contains(text, "TZ=") {
		return t, errors.New("cron: must not name a zone; use timezone")
	}
	if t.times, err = cron.ParseStandard(withSundayAsZero(text)); err != nil {
		return t, fmt.Errorf(`cron: %.80q is not five fields such as "0 2 * * *", or an interval such as "@every 90s": %.200s`, text, err.Error())
	}
	if interval, ok := strings.CutPrefix(text, "@every "); ok {
		if d, _ := time.ParseDuration(interval); d < time.Second { // the parser has read it already
			return t, errors.New("cron: an interval must be at least 1s")
		}
	}
	if t.next(time.Now()).IsZero() {
		return t, fmt.Errorf("cron: %.80q names no date that will come", text)
	}
	return t, nil
}

// upToSunday matches a day of the week that is 7, or a range that ends with Sunday, perhaps with a step.
var upToSunday = regexp.MustCompile(`^(?i)(?:7|(\w+)-(?:7|sun)(/\d+)?)$`)

// withSundayAsZero lets a week end with Sunday, as a crontab does and the parser does not.
func withSundayAsZero(text string) string {
	fields := strings.Fields(text)
	if len(fields) != 5 {
		return text
	}
	days := strings.Split(fields[4], ",")
	for i, day := range days {
		match := upToSunday.FindStringSubmatch(day)
		if match == nil {
			continue
		}
		first := slices.Index(strings.Fields("0 1 2 3 4 5 6 7 sun mon tue wed thu fri sat"), strings.ToLower(cmp.Or(match[1], "7")))
		step, _ := strconv.Atoi(cmp.Or(match[2], "/1")[1:])
		if first < 0 || step < 1 {
			continue // the parser says what is wrong
		}
		var each []string
		for n := first % 8; n <= 7; n += min(step, 8) {
			each = append(each, strconv.Itoa(n%7))
		}
		days[i] = strings.Join(each, ",")
	}
	return strings.Join(append(fields[:4], strings.Join(days, ",")), " ")
}

// next is the first firing after a time, or zero if there is none.
//
// When daylight saving time begins or ends, an hour of the wall clock is skipped or repeated.
// A schedule that fires every hour follows real time through that. One that names its hours
// is worked out on the wall clock, so that it fires once on that day too.
func (t timetable) next(after time.Time) time.Time {
	spec, ok := t.times.(*cron.SpecSchedule)
	if !ok || spec.Hour&everyHour == everyHour {
		return t.times.Next(after.In(t.zone)).UTC()
	}
	for wall := spec.Next(t.wallClock(after)); !wall.IsZero(); wall = spec.Next(wall) {
		at := time.Date(wall.Year(), wall.Month(), wall.Day(), wall.Hour(), wall.Minute(), 0, 0, t.zone)
		// For a time that is skipped, Date may give the one before the gap. A firing is never early.
		if at = at.Add(max(0, wall.Sub(t.wallClock(at)))); at.After(after) {
			return at.UTC()
		}
	}
	return time.Time{}
}

// wallClock is what the zone's clocks show at a time, as a time in UTC.
func (t timetable) wallClock(at time.Time) time.Time {
	_, offset := at.In(t.zone).Zone()
	return at.UTC().Add(time.Duration(offset) * time.Second)
}

// following is the firing after the one that was due. All that were missed until now became that one.
func (t timetable) following(due, now time.Time) time.Time {
	if next := t.next(due); next.After(now) {
		return next
	}
	return t.next(now)
}
