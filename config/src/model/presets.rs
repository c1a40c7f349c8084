//! The providers that are known by name. The table is constant, so starting up parses nothing.

use crate::OutputCapField::MaxCompletionTokens;
use crate::Wire::{self, Chat, Gemini, Messages, Responses};
use crate::wording::Disclosure;
use crate::{OutputCapField, endpoint};

#[derive(Debug)]
pub(crate) struct Preset {
    pub(crate) name: &'static str,
    pub(crate) aliases: &'static [&'static str],
    /// A `{}` in it stands for the first of `place_variables` that is set.
    pub(crate) base_url: &'static str,
    /// The first that is set is used.
    pub(crate) key_variables: &'static [&'static str],
    pub(crate) place_variables: &'static [&'static str],
    /// The variable that holds the account's own URL.
    pub(crate) url_variable: Option<&'static str>,
    pub(crate) wire: Wire,
    /// The first whose prefix a model has wins over `wire` and `base_url`.
    pub(crate) routes: &'static [Route],
    /// Added to a custom base that has no path.
    pub(crate) default_path: &'static str,
    pub(crate) key_header: Option<&'static str>,
    /// The user runs the server: it needs no key, and its window is not the model's.
    pub(crate) self_hosted: bool,
    /// With one, the provider's key is enough to choose it.
    pub(crate) default_model: Option<&'static str>,
    /// Parts of a bare model name that point to this provider.
    pub(crate) hints: &'static [&'static str],
    pub(crate) output_cap_field: OutputCapField,
    /// For models that the catalogue does not know.
    pub(crate) context_tokens: u64,
}

#[derive(Debug)]
pub(crate) struct Route {
    pub(crate) prefix: &'static str,
    pub(crate) wire: Wire,
    pub(crate) base_url: &'static str,
}

/// What holds for any server of Chat Completions.
pub(super) static PLAIN: Preset = chat("custom", "", &[]);

const fn chat(name: &'static str, base_url: &'static str, key_variables: &'static [&'static str]) -> Preset {
    Preset {
        name,
        aliases: &[],
        base_url,
        key_variables,
        place_variables: &[],
        url_variable: None,
        wire: Chat,
        routes: &[],
        default_path: "",
        key_header: None,
        self_hosted: false,
        default_model: None,
        hints: &[],
        output_cap_field: OutputCapField::MaxTokens,
        context_tokens: endpoint::USUAL_CONTEXT_TOKENS,
    }
}

const fn self_hosted(preset: Preset, context_tokens: u64) -> Preset {
    Preset { self_hosted: true, default_path: "/v1", context_tokens, ..preset }
}

const BEDROCK: &str = "https://bedrock-mantle.{}.api.aws/v1";
const BEDROCK_OPENAI: &str = "https://bedrock-mantle.{}.api.aws/openai/v1";
const BEDROCK_ANTHROPIC: &str = "https://bedrock-mantle.{}.api.aws/anthropic/v1";

/// Order matters twice: with no `LLM_MODEL` the first provider that has a default model and a key is used,
/// and a bare model name goes to the first provider with a matching hint.
pub(crate) static PRESETS: &[Preset] = &[
    Preset {
        wire: Messages,
        default_model: Some("claude-sonnet-5-5"),
        hints: &["claude"],
        context_tokens: 200_000,
        ..chat("anthropic", "https://api.anthropic.com/v1", &["ANTHROPIC_API_KEY"])
    },
    Preset {
        wire: Responses,
        default_model: Some("gpt-6.2-sol"),
        hints: &["gpt"],
        output_cap_field: MaxCompletionTokens,
        ..chat("openai", "https://api.openai.com/v1", &["OPENAI_API_KEY"])
    },
    Preset {
        wire: Gemini,
        default_path: "/v1beta",
        default_model: Some("gemini-flash-latest"),
        hints: &["gemini"],
        context_tokens: 1_000_000,
        ..chat(
            "gemini",
            "https://generativelanguage.googleapis.com/v1beta",
            &["GOOGLE_API_KEY", "GEMINI_API_KEY"],
        )
    },
    Preset {
        default_model: Some("grok-4.7"),
        hints: &["grok"],
        ..chat("xai", "https://api.x.ai/v1", &["XAI_API_KEY"])
    },
    Preset {
        default_model: Some("deepseek-flash"),
        hints: &["deepseek"],
        ..chat("deepseek", "https://api.deepseek.com/v1", &["DEEPSEEK_API_KEY"])
    },
    Preset {
        default_model: Some("openrouter/auto"),
        ..chat("openrouter", "https://openrouter.ai/api/v1", &["OPENROUTER_API_KEY"])
    },
    Preset {
        default_model: Some("mistral-large-latest"),
        hints: &["stral"],
        ..chat("mistral", "https://api.mistral.ai/v1", &["MISTRAL_API_KEY"])
    },
    Preset {
        default_model: Some("openai/gpt-oss-120b"),
        output_cap_field: MaxCompletionTokens,
        ..chat("groq", "https://api.groq.com/openai/v1", &["GROQ_API_KEY"])
    },
    Preset {
        aliases: &["together_ai"],
        default_model: Some("moonshotai/Kimi-K3.1-Pro"),
        hints: &["llama"],
        ..chat("together", "https://api.together.xyz/v1", &["TOGETHER_API_KEY", "TOGETHERAI_API_KEY"])
    },
    Preset {
        default_model: Some("kimi-k3.1-pro"),
        hints: &["kimi", "moonshot"],
        ..chat("moonshot", "https://api.moonshot.ai/v1", &["MOONSHOT_API_KEY"])
    },
    Preset {
        aliases: &["qwen"],
        default_model: Some("qwen3.7-plus"),
        hints: &["qwen"],
        ..chat("dashscope", "https://dashscope.aliyuncs.com/compatible-mode/v1", &["DASHSCOPE_API_KEY"])
    },
    Preset {
        wire: Responses,
        place_variables: &["AZURE_RESOURCE_NAME"],
        url_variable: Some("AZURE_OPENAI_ENDPOINT"),
        default_path: "/openai/v1",
        key_header: Some("api-key"),
        output_cap_field: MaxCompletionTokens,
        ..chat("azure", "https://{}.openai.azure.com/openai/v1", &["AZURE_OPENAI_API_KEY", "AZURE_API_KEY"])
    },
    Preset {
        aliases: &["bedrock_mantle"],
        place_variables: &["AWS_REGION", "AWS_DEFAULT_REGION"],
        routes: &[
            Route { prefix: "anthropic.", wire: Messages, base_url: BEDROCK_ANTHROPIC },
            Route { prefix: "openai.gpt-oss", wire: Chat, base_url: BEDROCK },
            Route { prefix: "openai.", wire: Responses, base_url: BEDROCK_OPENAI },
            Route { prefix: "xai.", wire: Responses, base_url: BEDROCK_OPENAI },
            Route { prefix: "google.gemma-4", wire: Chat, base_url: BEDROCK_OPENAI },
        ],
        output_cap_field: MaxCompletionTokens,
        ..chat("bedrock", BEDROCK, &["AWS_BEARER_TOKEN_BEDROCK"])
    },
    Preset {
        aliases: &["ollama_chat"],
        ..self_hosted(chat("ollama", "http://localhost:11434/v1", &[]), 4_096)
    },
    Preset {
        aliases: &["hosted_vllm"],
        ..self_hosted(chat("vllm", "http://localhost:8000/v1", &["VLLM_API_KEY"]), 32_768)
    },
    Preset {
        aliases: &["llama.cpp"],
        ..self_hosted(chat("llamacpp", "http://localhost:8080/v1", &["LLAMA_API_KEY"]), 32_768)
    },
    chat("abliteration", "https://api.abliteration.ai/v1", &["ABLITERATION_API_KEY"]),
    chat("ai21", "https://api.ai21.com/studio/v1", &["AI21_API_KEY"]),
    chat("aiand", "https://api.aiand.com/v1", &["AIAND_API_KEY"]),
    chat("aihubmix", "https://aihubmix.com/v1", &["AIHUBMIX_API_KEY"]),
    chat("amazon_nova", "https://api.nova.amazon.com/v1", &["AMAZON_NOVA_API_KEY"]),
    chat("baseten", "https://inference.baseten.co/v1", &["BASETEN_API_KEY"]),
    chat("bigmodel", "https://open.bigmodel.cn/api/paas/v4", &["BIGMODEL_API_KEY"]),
    chat("cerebras", "https://api.cerebras.ai/v1", &["CEREBRAS_API_KEY"]),
    chat("clf_ai_gateway", "https://api.clfaigateway.dev/v1", &["CLF_AI_GATEWAY_API_KEY"]),
    Preset {
        place_variables: &["CLOUDFLARE_ACCOUNT_ID"],
        ..chat(
            "cloudflare",
            "https://api.cloudflare.com/client/v4/accounts/{}/ai/v1",
            &["CLOUDFLARE_API_KEY"],
        )
    },
    chat("codestral", "https://codestral.mistral.ai/v1", &["CODESTRAL_API_KEY"]),
    chat("cognition", "https://api.cognition.ai/v1", &["COGNITION_API_KEY"]),
    Preset {
        aliases: &["cohere_chat"],
        ..chat("cohere", "https://api.cohere.ai/compatibility/v1", &["COHERE_API_KEY", "CO_API_KEY"])
    },
    chat("coralbricks", "https://inference.coralbricks.ai/v1", &["CORALBRICKS_API_KEY"]),
    chat("crusoe", "https://api.inference.crusoecloud.com/v1", &["CRUSOE_API_KEY"]),
    chat("darkbloom", "https://api.darkbloom.dev/v1", &["DARKBLOOM_API_KEY"]),
    chat("deepinfra", "https://api.deepinfra.com/v1/openai", &["DEEPINFRA_API_KEY"]),
    chat("empiriolabs", "https://api.empiriolabs.ai/v1", &["EMPIRIOLABS_API_KEY"]),
    chat(
        "featherless_ai",
        "https://api.featherless.ai/v1",
        &["FEATHERLESS_API_KEY", "FEATHERLESS_AI_API_KEY"],
    ),
    Preset {
        aliases: &["fireworks_ai"],
        ..chat(
            "fireworks",
            "https://api.fireworks.ai/inference/v1",
            &["FIREWORKS_API_KEY", "FIREWORKS_AI_API_KEY"],
        )
    },
    chat("friendliai", "https://api.friendli.ai/serverless/v1", &["FRIENDLIAI_API_KEY", "FRIENDLI_TOKEN"]),
    chat("gmi", "https://api.gmi-serving.com/v1", &["GMI_API_KEY"]),
    chat("hostinger_router", "https://router.hostinger.com/v1", &["HOSTINGER_ROUTER_API_KEY"]),
    chat("huawei_maas", "https://api-ap-southeast-1.modelarts-maas.com/openai/v1", &["HUAWEI_MAAS_API_KEY"]),
    chat("huggingface", "https://router.huggingface.co/v1", &["HUGGINGFACE_API_KEY", "HF_TOKEN"]),
    chat("hyperbolic", "https://api.hyperbolic.ai/inference/v1", &["HYPERBOLIC_API_KEY"]),
    chat("inception", "https://api.inceptionlabs.ai/v1", &["INCEPTION_API_KEY"]),
    chat("inferenceapis", "https://api.inferenceapis.com/v1", &["INFERENCEAPIS_API_KEY"]),
    chat("kyma", "https://kymaapi.com/v1", &["KYMA_API_KEY"]),
    chat("lambda_ai", "https://api.lambda.ai/v1", &["LAMBDA_API_KEY"]),
    chat("libertai", "https://api.libertai.io/v1", &["LIBERTAI_API_KEY"]),
    chat("llamagate", "https://api.llamagate.dev/v1", &["LLAMAGATE_API_KEY"]),
    chat("lyceum", "https://api.lyceum.technology/openai/v1", &["LYCEUM_API_KEY"]),
    chat("meta", "https://api.meta.ai/v1", &["META_API_KEY"]),
    // Its usual variable, `LLAMA_API_KEY`, is also llama.cpp's.
    chat("meta_llama", "https://api.llama.com/compat/v1", &[]),
    Preset { hints: &["minimax"], ..chat("minimax", "https://api.minimax.io/v1", &["MINIMAX_API_KEY"]) },
    chat("morph", "https://api.morphllm.com/v1", &["MORPH_API_KEY"]),
    chat("nebius", "https://api.studio.nebius.ai/v1", &["NEBIUS_API_KEY"]),
    chat("novita", "https://api.novita.ai/v3/openai", &["NOVITA_API_KEY"]),
    chat("nscale", "https://inference.api.nscale.com/v1", &["NSCALE_API_KEY"]),
    chat("nvidia_nim", "https://integrate.api.nvidia.com/v1", &["NVIDIA_NIM_API_KEY"]),
    chat("openinfer", "https://api.openinfer.ai/v1", &["OPENINFER_API_KEY"]),
    chat("ovhcloud", "https://oai.endpoints.kepler.ai.cloud.ovh.net/v1", &["OVHCLOUD_API_KEY"]),
    chat("perplexity", "https://api.perplexity.ai", &["PERPLEXITY_API_KEY", "PERPLEXITYAI_API_KEY"]),
    chat(
        "perplexity_orchestrator",
        "https://api.perplexity.ai/orchestrator/v1",
        &["PERPLEXITY_API_KEY", "PERPLEXITYAI_API_KEY"],
    ),
    chat("pinstripes", "https://pinstripes.io/v1", &["PINSTRIPES_API_KEY"]),
    chat("prism", "https://api.prisminference.com/v1", &["PRISM_API_KEY"]),
    chat("publicai", "https://api.publicai.co/v1", &["PUBLICAI_API_KEY"]),
    chat(
        "qwencloud",
        "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
        &["QWENCLOUD_API_KEY", "DASHSCOPE_API_KEY"],
    ),
    chat("refuseless", "https://api.refuseless.com/v1", &["REFUSELESS_API_KEY"]),
    chat("resetdata", "https://api.resetdata.ai/api/v1", &["RESETDATA_API_KEY"]),
    chat("sail", "https://api.sailresearch.com/v1", &["SAIL_API_KEY"]),
    chat("sambanova", "https://api.sambanova.ai/v1", &["SAMBANOVA_API_KEY"]),
    Preset {
        routes: &[Route { prefix: "sarvam-105b", wire: Chat, base_url: "https://api.sarvam.ai/v1" }],
        ..chat("sarvam", "https://api.sarvam.ai/v2", &["SARVAM_API_KEY"])
    },
    chat("scaleway", "https://api.scaleway.ai/v1", &["SCW_SECRET_KEY"]),
    chat("scx-ai", "https://api.scx.ai/v1", &["SCX_API_KEY"]),
    Preset {
        output_cap_field: MaxCompletionTokens,
        ..chat(
            "streamlake",
            "https://vanchin.streamlake.ai/api/gateway/v1/endpoints",
            &["STREAMLAKE_API_KEY"],
        )
    },
    chat("tencent", "https://tokenhub-intl.tencentcloudmaas.com/v1", &["TENCENT_API_KEY"]),
    chat("tensormesh", "https://serverless.tensormesh.ai/v1", &["TENSORMESH_INFERENCE_API_KEY"]),
    chat("v0", "https://api.v0.dev/v1", &["V0_API_KEY"]),
    Preset {
        aliases: &["vercel_ai_gateway"],
        ..chat("vercel", "https://ai-gateway.vercel.sh/v1", &["VERCEL_AI_GATEWAY_API_KEY"])
    },
    chat("vispark", "https://api.lab.vispark.in/v1", &["VISPARK_LAB_API_KEY"]),
    chat("volcengine", "https://ark.cn-beijing.volces.com/api/v3", &["ARK_API_KEY", "VOLCENGINE_API_KEY"]),
    chat("wally", "https://inference.runanywhere.ai/v1", &["WALLY_API_KEY"]),
    chat("wandb", "https://api.inference.wandb.ai/v1", &["WANDB_API_KEY"]),
    chat("xiaomi_mimo", "https://api.xiaomimimo.com/v1", &["XIAOMI_MIMO_API_KEY"]),
    Preset { hints: &["glm"], ..chat("zai", "https://api.z.ai/api/paas/v4", &["ZAI_API_KEY"]) },
    chat("zerogpu", "https://api.zerogpu.ai/v1", &["ZEROGPU_API_KEY"]),
];

pub(super) fn named(name: &str) -> Option<&'static Preset> {
    PRESETS.iter().find(|preset| preset.name == name || preset.aliases.contains(&name))
}

/// The name that `Endpoint::provider` holds for the built-in provider with this name or alias.
pub fn provider_name(name: &str) -> Option<&'static str> {
    named(name).map(|preset| preset.name)
}

/// The provider that a bare model name points to.
pub(super) fn guess(model: &str) -> Option<&'static Preset> {
    let model = model.to_lowercase();
    PRESETS
        .iter()
        .find(|preset| preset.hints.iter().any(|hint| model.contains(hint)))
        .or_else(|| named("openai"))
}

/// Every variable that a preset reads, and how much of its value may be shown.
pub(crate) fn variables() -> impl Iterator<Item = (&'static str, Disclosure)> {
    PRESETS.iter().flat_map(|preset| {
        let keys = preset.key_variables.iter().map(|name| (*name, Disclosure::Nothing));
        let places = preset.place_variables.iter().map(|name| (*name, Disclosure::Whole));
        keys.chain(places).chain(preset.url_variable.map(|name| (name, Disclosure::UrlOrigin)))
    })
}
