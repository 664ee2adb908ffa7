package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/firebase/genkit/go/ai"
)

var (
	knownLine   = regexp.MustCompile(`(?m)^Known: (.*)$`)
	missingLine = regexp.MustCompile(`(?m)^Ask the user for what is missing: (.*)$`)
	asksForTime = regexp.MustCompile(`(?i)how long|how many weeks|\bwhen\b`)

	namePhrase = regexp.MustCompile(`(?i:\b(?:name is|call me)) (\pL[\pL'-]*)|(?i:\b(?:I['’]m|I am)) (\p{Lu}[\pL'-]*)`)
	bareName   = regexp.MustCompile(`^\s*(\p{Lu}[\pL'-]*)\.?\s*$`)
	notAName   = regexp.MustCompile(`(?i)^(hi|hello|hey|yes|no|ok|okay|thanks)$`)
	amount     = regexp.MustCompile(`(?i)([^\d.;!?]*)(\d+(?:[.,]\d+)?)\s*(\pL*)`)
	goalCue    = regexp.MustCompile(`(?i)\b(want|goal|target|reach|aim|like|down to)\b`)
	changeCue  = regexp.MustCompile(`(?i)\b(lose|gain)\s*$`)
	weightCue  = regexp.MustCompile(`(?i)\b(weigh|weight|now)\b`)
	otherUnit  = regexp.MustCompile(`(?i)^(years?|months?|weeks?|days?|cm|m)$`)
	pounds     = regexp.MustCompile(`(?i)^(lbs?|pounds?)$`)
)

// standIn plays both parts of a model, the extractor and the coach. Like a real
// one, it knows only what is in the request.
func standIn(_ context.Context, req *ai.ModelRequest) (*ai.Message, error) {
	system, last := req.Messages[0].Text(), req.Messages[len(req.Messages)-1]
	known := knownLine.FindStringSubmatch(system)
	if known == nil {
		return extract(last.Text())
	}
	var p profile
	if err := json.Unmarshal([]byte(known[1]), &p); err != nil {
		return nil, err
	}
	var reply string
	switch {
	case last.Role == ai.RoleTool:
		weeks, unit := last.Content[0].ToolResponse.Output, "weeks"
		if fmt.Sprint(weeks) == "1" {
			unit = "week"
		}
		reply = fmt.Sprintf("From %.4g kg to %.4g kg takes %v %s.", p.Weight, p.Goal, weeks, unit)
	case p.Weight > 0 && p.Goal > 0 && asksForTime.MatchString(last.Text()):
		return ai.NewModelMessage(ai.NewToolRequestPart(&ai.ToolRequest{Name: "weeksNeeded", Input: p.weights})), nil
	case p.Weight > 0 && p.Goal > 0:
		reply = fmt.Sprintf("You weigh %.4g kg and want %.4g kg.", p.Weight, p.Goal)
	}
	if missing := missingLine.FindStringSubmatch(system); missing != nil {
		reply += " Please tell me your " + strings.ReplaceAll(missing[1], ", ", " and your ") + "."
	}
	return ai.NewModelTextMessage(fmt.Sprintf("Hi %s! %s", cmp.Or(p.Name, "there"), strings.TrimSpace(reply))), nil
}

// extract reads what is known and the user's message from lines of JSON.
func extract(lines string) (*ai.Message, error) {
	var given struct {
		Known profile
		Text  string
	}
	for line := range strings.Lines(lines) {
		given.Text = ""
		if err := json.Unmarshal([]byte(line), &given); err != nil {
			return nil, err
		}
	}
	data, err := json.Marshal(parse(given.Text, given.Known))
	return ai.NewModelTextMessage(string(data)), err
}

// parse returns what the text states. A bare name or number fills the first gap.
func parse(text string, known profile) (said profile) {
	if m := namePhrase.FindStringSubmatch(text); m != nil {
		said.Name = m[1] + m[2]
	} else if m := bareName.FindStringSubmatch(text); m != nil && known.Name == "" && !notAName.MatchString(m[1]) {
		said.Name = m[1]
	}
	for _, m := range amount.FindAllStringSubmatch(text, -1) {
		kg, err := strconv.ParseFloat(strings.Replace(m[2], ",", ".", 1), 64)
		if err != nil || otherUnit.MatchString(m[3]) {
			continue
		}
		if pounds.MatchString(m[3]) {
			kg *= 0.45359237
		}
		switch cue, weight := m[1], cmp.Or(said.Weight, known.Weight); {
		case changeCue.MatchString(cue):
			if strings.Contains(strings.ToLower(cue), "lose") {
				kg = -kg
			}
			if weight > 0 && weight+kg > 0 {
				said.Goal = weight + kg
			}
		case goalCue.MatchString(cue):
			said.Goal = kg
		case weightCue.MatchString(cue), weight == 0, known.Goal != 0:
			said.Weight = kg
		default:
			said.Goal = kg
		}
	}
	return said
}
