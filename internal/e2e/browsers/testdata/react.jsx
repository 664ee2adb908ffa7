// A page with the real useChat. Its hooks are the ones in the manual.

import {useChat} from '@ai-sdk/react';
import {DefaultChatTransport, isToolUIPart, lastAssistantMessageIsCompleteWithApprovalResponses} from 'ai';
import {useEffect, useRef, useState} from 'react';
import {createRoot} from 'react-dom/client';

const api = '/agents/assistant/ai-sdk';

function useAgent(id) {
  const url = `${api}/${encodeURIComponent(id)}`;
  const load = async () => (await fetch(`${url}/messages`)).json();
  const chat = useChat({
    id,
    transport: new DefaultChatTransport({api}),
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
    onFinish: async ({message, isError}) => {
      if (isError || !message.metadata?.stale) return;
      const messages = await load();
      chat.setMessages((shown) => (shown.at(-1)?.id === message.id ? messages : shown)); // Unless the user has gone on.
    },
  });
  const opened = useRef();
  useEffect(() => {
    opened.current = load().then((messages) => {
      chat.setMessages(messages);
      return chat.resumeStream({headers: {'Turnloop-Last-Message': messages.at(-1)?.id ?? ''}});
    });
  }, [id]);
  // A send waits for the history and for a rejoined turn, which would otherwise overwrite it.
  const sendMessage = (...args) => opened.current.finally(() => chat.sendMessage(...args));
  return {...chat, sendMessage, stop: () => fetch(`${url}/stop`, {method: 'POST'})};
}

// A reply keeps its ID when its approval is answered, so the open requests are compared too.
function ending(messages) {
  const last = messages.at(-1);
  const open = last?.parts.filter((part) => part.state?.startsWith('approval-'));
  return JSON.stringify([last?.id, open?.map((part) => part.toolCallId)]);
}

function usePolling(chat) {
  useEffect(() => {
    if (chat.status !== 'ready') return;
    let idle = true;
    const timer = setInterval(async () => {
      const response = await fetch(`${api}/${encodeURIComponent(chat.id)}/messages`);
      const messages = response.ok && (await response.json());
      if (idle && messages) chat.setMessages((shown) => (ending(shown) === ending(messages) ? shown : messages));
    }, 1000);
    return () => { idle = false; clearInterval(timer); };
  }, [chat.id, chat.status]);
}

const textOf = (message) => message.parts.filter((p) => p.type === 'text').map((p) => p.text).join('');

function TextForm({id, onText, ...form}) {
  const onSubmit = (event) => {
    event.preventDefault();
    onText(event.target.elements[0].value);
    event.target.reset();
  };
  return <form onSubmit={onSubmit} {...form}><input id={id} autoFocus/></form>;
}

function Message({chat, message}) {
  const [editing, setEditing] = useState(false);
  return <article className={message.role}>
    <p className="text">{textOf(message)}</p>
    {message.parts.filter((p) => isToolUIPart(p) && p.state === 'approval-requested').map((p) =>
      <button key={p.toolCallId} className="approve" onClick={() => chat.addToolApprovalResponse({id: p.approval.id, approved: true})}>Approve</button>)}
    {message.metadata?.stopped && <small className="stopped">Stopped</small>}
    {message.role === 'user' && <button className="edit" onClick={() => setEditing(true)}>Edit</button>}
    {editing && <TextForm className="editor" onText={(text) => { setEditing(false); chat.sendMessage({text, messageId: message.id}); }}/>}
  </article>;
}

function Page() {
  const chat = useAgent(location.hash.slice(1));
  if (location.search === '?poll') usePolling(chat); // Elsewhere it would hide a fault of useAgent.
  return <>
    <div id="log" aria-busy={chat.status === 'submitted' || chat.status === 'streaming'}>
      {chat.messages.map((m) => <Message key={m.id} chat={chat} message={m}/>)}
    </div>
    <TextForm id="text" onText={(text) => chat.sendMessage({text})}/>
    <button id="stop" onClick={chat.stop}>Stop</button>
    <button className="regenerate" onClick={() => chat.regenerate()}>Regenerate</button>
    {chat.error && <button id="retry" onClick={() => chat.regenerate()}>Try again</button>}
  </>;
}

createRoot(document.body.appendChild(document.createElement('div'))).render(<Page/>);
