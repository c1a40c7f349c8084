use std::sync::{Arc, Mutex};

use omni_core::Code;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;

use super::fixture::{Tiny, has_quantised, watched};
use crate::hub::Hub;
use crate::{LocalModel, Stage};

const REPO: &str = "owner/tiny";
const TOKEN: &str = "hf_secret";

#[derive(Clone, Copy)]
enum Fault {
    HangUp,
    Stall,
}

/// Serves a tiny model as the Hub would, to those who have the token.
struct Server {
    tiny: Tiny,
    endpoint: String,
    requested: Mutex<Vec<String>>,
    /// Befalls the next request for weights, halfway through them.
    fault: Mutex<Option<Fault>>,
    stalled: Notify,
}

impl Server {
    async fn start() -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Arc::new(Self {
            tiny: Tiny::new(),
            endpoint: format!("http://{}/", listener.local_addr().unwrap()),
            requested: Mutex::default(),
            fault: Mutex::default(),
            stalled: Notify::new(),
        });
        let serving = server.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(serving.clone().answer(BufReader::new(stream)));
            }
        });
        server
    }

    async fn answer(self: Arc<Self>, mut stream: BufReader<TcpStream>) -> std::io::Result<()> {
        let mut head = String::new();
        while stream.read_line(&mut head).await? > 2 {}
        let path = head.split(' ').nth(1).unwrap();
        self.requested.lock().unwrap().push(path.into());
        let name = path.strip_prefix(&format!("/{REPO}/resolve/main/"));
        let name = name.filter(|_| head.contains(&format!("Bearer {TOKEN}")));
        let (status, body) = match name.map(|name| std::fs::read(self.tiny.folder.join(name))) {
            Some(Ok(body)) => (200, body),
            Some(Err(_)) => (404, Vec::new()),
            None => (401, Vec::new()),
        };
        let head =
            format!("HTTP/1.1 {status} \r\ncontent-length: {}\r\nconnection: close\r\n\r\n", body.len());
        let (first, second) = body.split_at(body.len() / 2);
        stream.write_all(&[head.as_bytes(), first].concat()).await?;
        let fault = self.fault.lock().unwrap().take_if(|_| path.ends_with(".safetensors"));
        match fault {
            None => stream.write_all(second).await,
            Some(Fault::HangUp) => Ok(()),
            Some(Fault::Stall) => {
                self.stalled.notify_one();
                stream.read_to_end(&mut Vec::new()).await.map(drop)
            }
        }
    }

    fn model(&self, repo: &str) -> LocalModel {
        let mut model = LocalModel::new(Some(repo), &self.tiny.cache).unwrap();
        model.hub = Hub { endpoint: self.endpoint.clone(), token: Some(TOKEN.into()) };
        model
    }
}

#[tokio::test]
async fn a_download_states_its_size_keeps_no_originals_and_happens_once() {
    let server = Server::start().await;
    server.tiny.shard();
    let (model, stages) = watched(server.model(REPO));
    model.prepare().await.unwrap();
    let file = "part-1.safetensors";
    let total = server.tiny.folder.join(file).metadata().unwrap().len();
    for done in [0, total] {
        assert!(stages.lock().unwrap().contains(&Stage::Downloading { file: file.into(), done, total }));
    }
    assert_eq!(server.tiny.cached(), [server.tiny.cache.join("owner--tiny.q8_0.gguf")]);

    server.requested.lock().unwrap().clear();
    let (model, stages) = watched(server.model(REPO));
    model.prepare().await.unwrap();
    assert_eq!(*stages.lock().unwrap(), [Stage::Loading, Stage::Ready]);
    assert!(server.requested.lock().unwrap().is_empty());
}

#[tokio::test]
async fn a_broken_download_leaves_nothing_and_can_be_repeated() {
    let server = Server::start().await;
    *server.fault.lock().unwrap() = Some(Fault::HangUp);
    let model = server.model(REPO);
    assert_eq!(model.prepare().await.unwrap_err().code, Code::ModelUnreachable);
    assert!(server.tiny.cached().is_empty());
    model.prepare().await.unwrap();
}

#[tokio::test]
async fn a_dropped_download_leaves_nothing_and_frees_the_lock() {
    let server = Server::start().await;
    *server.fault.lock().unwrap() = Some(Fault::Stall);
    let (model, stages) = watched(server.model(REPO));
    tokio::select! {
        result = model.prepare() => panic!("{result:?}"),
        () = server.stalled.notified() => {}
    }
    model.prepare().await.unwrap();
    assert!(has_quantised(&stages));
    assert_eq!(server.tiny.cached().len(), 1);
}

#[tokio::test]
async fn a_wrong_repo_names_the_settings_and_not_the_token() {
    let server = Server::start().await;
    let error = server.model("owner/absent").prepare().await.unwrap_err();
    assert_eq!(error.code, Code::ModelNotFound);
    assert!(["owner/absent", "LLM_MODEL", "HF_TOKEN"].iter().all(|word| error.message.contains(word)));
    assert!(!error.message.contains(TOKEN));
}

#[tokio::test]
async fn another_architecture_is_refused_before_its_weights_are_fetched() {
    let server = Server::start().await;
    server.tiny.write("config.json", r#"{"model_type": "bert"}"#);
    assert!(server.model(REPO).prepare().await.unwrap_err().message.contains("bert"));
    assert_eq!(*server.requested.lock().unwrap(), ["/owner/tiny/resolve/main/config.json"]);
}
