//! The built-in chat model of Omni Agent, on candle.
