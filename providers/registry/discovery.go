package registry

import (
	"cmp"
	"context"
	"net/url"
	"strconv"
	"strings"

	"harness-node/providers/gemini"
)

// discovery is what a server said of a model.
type discovery struct {
	facts
	// truncates marks Ollama, under whatever name it is configured.
	truncates bool
}

// describe asks wherever a server of the provider's type may state a model's limits.
// Local servers speak several wire formats, so the type does not say which one this is.
func (p *provider) describe(ctx context.Context, id string) discovery {
	if p.endpoint.Vertex() { // it states no limits
		return discovery{}
	}
	var probes []func(context.Context, string) discovery
	switch p.config.Type {
	case TypeGemini:
		return p.askGemini(ctx, id)
	case TypeAnthropic:
		probes = append(probes, p.askAnthropic)
	}
	hosted := builtinNamed(p.name).hosted(p.config.BaseURL)
	if !hosted || p.config.Type == TypeCompat {
		probes = append(probes, p.askModelList)
	}
	if !hosted {
		probes = append(probes, p.askLlamaCpp, p.askOllama, p.askLMStudio)
	}
	for _, probe := range probes {
		if found := probe(ctx, id); found.window > 0 || found.truncates {
			return found
		}
	}
	return discovery{}
}

func limits(window, maxOutput int) discovery {
	return discovery{facts: facts{window: window, maxOutput: maxOutput}}
}

func (p *provider) askAnthropic(ctx context.Context, id string) discovery {
	var model struct {
		MaxInput  int `json:"max_input_tokens"`
		MaxOutput int `json:"max_tokens"`
	}
	p.endpoint.Get(ctx, p.endpoint.Root()+"/v1/models/"+url.PathEscape(id), &model)
	return limits(model.MaxInput, model.MaxOutput)
}

func (p *provider) askGemini(ctx context.Context, id string) discovery {
	var model struct {
		MaxInput  int `json:"inputTokenLimit"`
		MaxOutput int `json:"outputTokenLimit"`
	}
	p.endpoint.Get(ctx, gemini.ModelURL(p.endpoint, id), &model)
	return limits(model.MaxInput, model.MaxOutput)
}

// askModelList serves OpenRouter and vLLM.
func (p *provider) askModelList(ctx context.Context, id string) discovery {
	var list struct {
		Data []struct {
			ID            string `json:"id"`
			ContextLength int    `json:"context_length"`
			MaxModelLen   int    `json:"max_model_len"`
			Top           struct {
				ContextLength int `json:"context_length"`
				MaxOutput     int `json:"max_completion_tokens"`
			} `json:"top_provider"`
			Pricing tokenPrices `json:"pricing"`
		} `json:"data"`
	}
	base := p.endpoint.BaseURL
	if p.config.Type == TypeAnthropic {
		base = p.endpoint.Root() + "/v1"
	}
	p.endpoint.Get(ctx, base+"/models", &list)
	for _, m := range list.Data {
		if m.ID == id {
			return discovery{facts: facts{cmp.Or(m.Top.ContextLength, m.ContextLength, m.MaxModelLen), m.Top.MaxOutput, m.Pricing.price()}}
		}
	}
	return discovery{}
}

// tokenPrices are OpenRouter's: dollars for one token, and -1 where that depends on the route.
type tokenPrices struct {
	Prompt     string `json:"prompt"`
	Completion string `json:"completion"`
	CacheRead  string `json:"input_cache_read"`
	CacheWrite string `json:"input_cache_write"`
}

func (t tokenPrices) price() *schedule {
	config := PriceConfig{Input: perMillion(t.Prompt), Output: perMillion(t.Completion), CacheRead: perMillion(t.CacheRead), CacheWrite: perMillion(t.CacheWrite)}
	if config.validate() != nil {
		return nil
	}
	return &schedule{price: config.price()}
}

func perMillion(perToken string) *float64 {
	dollars, err := strconv.ParseFloat(perToken, 64)
	if err != nil || dollars > 1 {
		return nil
	}
	return new(dollars * 1e6)
}

func (p *provider) askLlamaCpp(ctx context.Context, id string) discovery {
	var props struct {
		Settings struct {
			Window int `json:"n_ctx"`
		} `json:"default_generation_settings"`
	}
	p.endpoint.Get(ctx, p.endpoint.Root()+"/props?model="+url.QueryEscape(id), &props)
	return limits(props.Settings.Window, 0)
}

func (p *provider) askOllama(ctx context.Context, id string) discovery {
	var loaded struct {
		Models []struct {
			Name   string `json:"name"`
			Window int    `json:"context_length"`
		} `json:"models"`
	}
	p.endpoint.Get(ctx, p.endpoint.Root()+"/api/ps", &loaded)
	found := discovery{truncates: loaded.Models != nil}
	for _, m := range loaded.Models {
		if strings.EqualFold(m.Name, id) || strings.EqualFold(m.Name, id+":latest") {
			found.window = m.Window
		}
	}
	return found
}

func (p *provider) askLMStudio(ctx context.Context, id string) discovery {
	var list struct {
		Models []struct {
			Key    string `json:"key"`
			Loaded []struct {
				ID     string `json:"id"`
				Config struct {
					Window int `json:"context_length"`
				} `json:"config"`
			} `json:"loaded_instances"`
		} `json:"models"`
	}
	p.endpoint.Get(ctx, p.endpoint.Root()+"/api/v1/models", &list)
	for _, m := range list.Models {
		for _, instance := range m.Loaded {
			if instance.ID == id || m.Key == id {
				return limits(instance.Config.Window, 0)
			}
		}
	}
	return discovery{}
}
