package config

import (
	"reflect"
	"strings"
)

// NeedRestart names the keys whose change a running node cannot take up. A new key is
// one of them until it is listed here, and Node.Reload puts it in force.
func NeedRestart(running, next Config) (keys []string) {
	next.Settings, next.Registry = running.Settings, running.Registry
	next.Approvals, next.Webhooks = running.Approvals, running.Webhooks
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Config]()) {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if key == "" || key == "-" {
			continue
		}
		if old, now := reflect.ValueOf(running).FieldByIndex(field.Index), reflect.ValueOf(next).FieldByIndex(field.Index); !reflect.DeepEqual(old.Interface(), now.Interface()) {
			keys = append(keys, key)
		}
	}
	return keys
}
