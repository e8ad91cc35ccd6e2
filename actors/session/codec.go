package session

import (
	"fmt"
	"reflect"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// EncodeCommand readies a command for another node.
func EncodeCommand(command Command) (name string, data []byte, err error) {
	data, err = json.Marshal(command, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return reflect.TypeOf(command).Name(), data, err
}

// DecodeCommand is the inverse of EncodeCommand.
func DecodeCommand(name string, data []byte) (Command, error) {
	for _, known := range commands {
		if t := reflect.TypeOf(known); t.Name() == name {
			command := reflect.New(t)
			err := json.Unmarshal(data, command.Interface())
			return command.Elem().Interface().(Command), err
		}
	}
	return nil, fmt.Errorf("this node does not know the command %q", name)
}
