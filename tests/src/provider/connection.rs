//! HTTP/1.1 straight on the socket, because a step decides what is on the wire at each moment.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::step::{Cut, Delivery};
use super::{Gate, Request};

const KEEP_ALIVE_INTERVAL: Duration = Duration::from_millis(5);

pub(super) struct Response {
    pub(super) status: u16,
    pub(super) content_type: &'static str,
    pub(super) frames: Vec<Vec<u8>>,
    pub(super) delivery: Delivery,
}

/// Answers requests until the client leaves or a step resets the connection.
pub(super) async fn serve(mut stream: TcpStream, answer: impl Fn(Request) -> Response) -> io::Result<()> {
    stream.set_nodelay(true)?;
    loop {
        let request = read(&mut stream).await?;
        play(&mut stream, answer(request)).await?;
    }
}

async fn read(stream: &mut TcpStream) -> io::Result<Request> {
    let mut buffer = Vec::with_capacity(4096);
    let (mut request, head_bytes) = loop {
        if stream.read_buf(&mut buffer).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        match head(&buffer) {
            Ok(Some(head)) => break head,
            Ok(None) => {}
            Err(error) => {
                stream.write_all(b"HTTP/1.1 400 Bad Request\r\ncontent-length: 0\r\n\r\n").await?;
                return Err(io::Error::other(error));
            }
        }
    };
    let length = request.headers.get("content-length").and_then(|length| length.parse().ok()).unwrap_or(0);
    let mut body = buffer.split_off(head_bytes);
    let received = body.len().min(length);
    body.resize(length, 0);
    stream.read_exact(&mut body[received..]).await?;
    request.body = String::from_utf8(body).map_err(io::Error::other)?;
    Ok(request)
}

/// The request that `buffer` begins and the size of its head, once that is all there.
fn head(buffer: &[u8]) -> Result<Option<(Request, usize)>, httparse::Error> {
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut head = httparse::Request::new(&mut headers);
    let httparse::Status::Complete(size) = head.parse(buffer)? else { return Ok(None) };
    let headers =
        head.headers.iter().map(|h| (h.name.to_lowercase(), String::from_utf8_lossy(h.value).into()));
    let path = head.path.unwrap_or_default().into();
    Ok(Some((Request { path, headers: headers.collect(), ..Request::default() }, size)))
}

async fn play(stream: &mut TcpStream, response: Response) -> io::Result<()> {
    let Response { status, content_type, mut frames, delivery } = response;
    let (sent, cut) = delivery.cut.unwrap_or((frames.len(), Cut::End));
    frames.truncate(sent);
    let gates_at = |point: Option<usize>| -> Vec<&Gate> {
        let gates = delivery.gates.iter().filter(|(at, _)| at.map(|at| at.min(frames.len())) == point);
        gates.map(|(_, gate)| gate).collect()
    };

    hold(stream, gates_at(None)).await?;
    let mut head =
        format!("HTTP/1.1 {status} \r\ncontent-type: {content_type}\r\ntransfer-encoding: chunked\r\n");
    head.extend(delivery.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
    stream.write_all((head + "\r\n").as_bytes()).await?;

    for (sent, frame) in frames.iter().enumerate() {
        hold(stream, gates_at(Some(sent))).await?;
        if let Some(gap) = delivery.gap {
            tokio::time::sleep(gap).await;
        }
        for piece in frame.chunks(if delivery.bytewise { 1 } else { usize::MAX }) {
            write_chunk(stream, piece).await?;
        }
    }
    hold(stream, gates_at(Some(frames.len()))).await?;

    match cut {
        Cut::End => write_chunk(stream, b"").await,
        Cut::Reset => stream.set_zero_linger().and(Err(io::ErrorKind::ConnectionReset.into())),
        Cut::KeepAlive => loop {
            write_chunk(stream, b": keep-alive\n\n").await?;
            tokio::time::sleep(KEEP_ALIVE_INTERVAL).await;
        },
    }
}

async fn hold(stream: &mut TcpStream, gates: Vec<&Gate>) -> io::Result<()> {
    for gate in gates {
        // A client says nothing while it awaits an answer, so a read ends only when it hangs up.
        if !gate.pass(stream.read_u8()).await {
            return Err(io::ErrorKind::ConnectionAborted.into());
        }
    }
    Ok(())
}

async fn write_chunk(stream: &mut TcpStream, bytes: &[u8]) -> io::Result<()> {
    stream.write_all(&[format!("{:x}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat()).await
}
