use std::cell::Cell;
use std::sync::Mutex;

use candle_core::{DType, Tensor};
use omni_core::{Code, Deltas, Finish, Model};
use tokio::sync::Notify;

use super::fixture::{Tiny, WINDOW, assistant, config, read_file, request, user};
use crate::config::Config;
use crate::engine::Engine;
use crate::llama::{KvCache, Llama};
use crate::worker::Abandoned;

const WANTED: Abandoned = Abandoned(&|| false);

async fn llama(tiny: &Tiny) -> Llama {
    Llama::load(Config::parse(&config().to_string()).unwrap(), &mut tiny.gguf().await, WANTED).unwrap()
}

fn tokens(count: u32) -> Vec<u32> {
    (0..count).map(|index| index * 37 % 256).collect()
}

fn scores(llama: &Llama, cache: &mut KvCache, prompt: &[u32]) -> (usize, Vec<f32>) {
    let cached = cache.rewind_for(prompt);
    (cached, llama.read(cache, &prompt[cached..], WANTED).unwrap().to_vec1().unwrap())
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn relative_error(actual: &[f32], expected: &[f32]) -> f32 {
    let difference: Vec<_> = actual.iter().zip(expected).map(|(a, b)| a - b).collect();
    (dot(&difference, &difference) / dot(expected, expected)).sqrt()
}

/// Llama by its definition, on the original weights. `pair` gives the places in a head that rotate together.
fn reference(tiny: &Tiny, tokens: &[u32], pair: fn(usize) -> (usize, usize)) -> Vec<f32> {
    let weight =
        |name: &str| -> Tensor { tiny.weights[&format!("{name}.weight")].to_dtype(DType::F32).unwrap() };
    let times = |name: &str, x: &[f32]| -> Vec<f32> {
        weight(name).to_vec2::<f32>().unwrap().iter().map(|row| dot(row, x)).collect()
    };
    let norm = |name: &str, x: &[f32]| -> Vec<f32> {
        let size = (dot(x, x) / 32.0 + 1e-5).sqrt();
        weight(name).to_vec1::<f32>().unwrap().iter().zip(x).map(|(w, x)| w * x / size).collect()
    };
    let rotate = |mut x: Vec<f32>, position: usize| {
        for head in x.chunks_mut(8) {
            for index in 0..4 {
                let (sin, cos) = (position as f32 / 100f32.powf(index as f32 / 4.0)).sin_cos();
                let (a, b) = pair(index);
                (head[a], head[b]) = (head[a] * cos - head[b] * sin, head[b] * cos + head[a] * sin);
            }
        }
        x
    };
    let add = |x: &mut [f32], y: Vec<f32>| x.iter_mut().zip(y).for_each(|(x, y)| *x += y);

    let embedding = weight("model.embed_tokens").to_vec2::<f32>().unwrap();
    let mut states: Vec<_> = tokens.iter().map(|&token| embedding[token as usize].clone()).collect();
    for layer in 0..2 {
        let name = |part| format!("model.layers.{layer}.{part}");
        let (mut keys, mut values) = (Vec::new(), Vec::new());
        for (position, state) in states.iter_mut().enumerate() {
            let x = norm(&name("input_layernorm"), state);
            keys.push(rotate(times(&name("self_attn.k_proj"), &x), position));
            values.push(times(&name("self_attn.v_proj"), &x));
            let mut mixed = Vec::new();
            for (head, query) in rotate(times(&name("self_attn.q_proj"), &x), position).chunks(8).enumerate()
            {
                let at = head / 2 * 8;
                let odds: Vec<_> =
                    keys.iter().map(|key| (dot(query, &key[at..]) / 8f32.sqrt()).exp()).collect();
                let column = |place: usize| values.iter().map(|value| value[place]).collect::<Vec<_>>();
                mixed.extend((at..at + 8).map(|place| dot(&odds, &column(place)) / odds.iter().sum::<f32>()));
            }
            add(state, times(&name("self_attn.o_proj"), &mixed));
            let x = norm(&name("post_attention_layernorm"), state);
            let gated = times(&name("mlp.gate_proj"), &x).into_iter().zip(times(&name("mlp.up_proj"), &x));
            let inner: Vec<_> = gated.map(|(gate, up)| up * gate / (1.0 + (-gate).exp())).collect();
            add(state, times(&name("mlp.down_proj"), &inner));
        }
    }
    times("lm_head", &norm("model.norm", states.last().unwrap()))
}

#[tokio::test]
async fn the_quantised_model_matches_the_original_and_its_rotary_layout() {
    let tiny = Tiny::new();
    let (_, actual) = scores(&llama(&tiny).await, &mut KvCache::default(), &tokens(12));
    let error = |pair| relative_error(&actual, &reference(&tiny, &tokens(12), pair));
    let (by_halves, by_neighbours) = (error(|i| (i, i + 4)), error(|i| (2 * i, 2 * i + 1)));
    assert!(by_halves < 0.05 && by_neighbours > 0.25, "{by_halves} {by_neighbours}");
}

#[tokio::test]
async fn a_cached_prefix_gives_the_same_scores() {
    let llama = llama(&Tiny::new()).await;
    let mut cache = KvCache::default();
    let fork = [tokens(30), vec![7; 9]].concat();
    for (prompt, shared) in [(tokens(70), 0), (tokens(260), 70), (fork.clone(), 30), (fork, 38)] {
        let (cached, actual) = scores(&llama, &mut cache, &prompt);
        assert_eq!(cached, shared);
        assert!(relative_error(&actual, &scores(&llama, &mut KvCache::default(), &prompt).1) < 0.01);
    }
}

#[tokio::test]
async fn reading_a_prompt_stops_at_the_next_layer_and_leaves_the_cache_valid() {
    let llama = llama(&Tiny::new()).await;
    let (mut cache, prompt, checks) = (KvCache::default(), tokens(140), Cell::new(0));
    let midway = || checks.replace(checks.get() + 1) >= 3;
    assert!(llama.read(&mut cache, &prompt, Abandoned(&midway)).is_err());
    assert_eq!(checks.get(), 4);
    assert_eq!(scores(&llama, &mut cache, &prompt), (64, scores(&llama, &mut KvCache::default(), &prompt).1));
}

#[tokio::test]
async fn generation_stops_at_once_when_abandoned() {
    let mut engine = Engine::load(Tiny::new().gguf().await, WANTED).unwrap();
    let pieces = Cell::new(0);
    let emit = |_: &str| pieces.set(pieces.get() + 1);
    assert!(
        engine.reply(&request(vec![], vec![user("Hi")]), &emit, Abandoned(&|| pieces.get() > 0)).is_err()
    );
    assert_eq!(pieces.get(), 1);
}

#[derive(Default)]
struct Streamed {
    text: Mutex<String>,
    begun: Notify,
}

impl Deltas for Streamed {
    fn text(&self, delta: &str) {
        self.text.lock().unwrap().push_str(delta);
        self.begun.notify_one();
    }

    fn thinking(&self, _: &str) {}
}

#[tokio::test]
async fn a_reply_streams_its_text_and_a_later_step_pays_for_what_is_new() {
    let tiny = Tiny::new();
    let (model, streamed) = (tiny.model(), Streamed::default());
    let first = model.reply(request(vec![], vec![user("Hi")]), &streamed).await.unwrap();
    assert!(!first.text.is_empty());
    assert_eq!(*streamed.text.lock().unwrap(), first.text);
    assert_eq!(
        (first.finish, first.usage.output_tokens, first.usage.cache_read_tokens),
        (Finish::Length, 12, 0)
    );
    assert_eq!(model.info().price.unwrap().of(&first.usage), 0.0);

    let next = request(vec![], vec![user("Hi"), assistant("Hello"), user("Go on")]);
    let warm = model.reply(next.clone(), &()).await.unwrap();
    assert_eq!(warm.usage.cache_read_tokens, first.usage.input_tokens);
    assert_eq!(warm.text, tiny.model().reply(next, &()).await.unwrap().text);
}

#[tokio::test]
async fn requests_queue_and_a_dropped_one_disturbs_no_other() {
    let tiny = Tiny::new();
    let (model, streamed) = (tiny.model(), Streamed::default());
    let ask = async |text| model.reply(request(vec![], vec![user(text)]), &()).await.unwrap().text;
    let alone = (ask("One").await, ask("Two").await);
    let mut long = request(vec![], vec![user("Hi")]);
    long.max_output_tokens = None;
    tokio::select! {
        _ = model.reply(long, &streamed) => {}
        () = streamed.begun.notified() => {}
    }
    assert_eq!(tokio::join!(ask("One"), ask("Two")), alone);
}

#[tokio::test]
async fn input_over_the_window_is_an_overflow() {
    let tiny = Tiny::new();
    let model = tiny.model();
    for (tools, bytes) in [(vec![], WINDOW), (vec![read_file()], 1 << 20)] {
        let failure = model.reply(request(tools, vec![user(&"a".repeat(bytes))]), &()).await.unwrap_err();
        assert_eq!((failure.error.code, failure.transient), (Code::ContextOverflow, false));
    }
}
