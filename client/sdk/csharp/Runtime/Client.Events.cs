#nullable enable

using System;
using System.Collections.Generic;
using Evershard.Protobuf;

namespace Evershard
{
    // The events, which Poll raises once the entities reflect all of them.
    public sealed partial class Client
    {
        private readonly Queue<Notice> _notices = new();

        /// <summary>A fresh view of this map: after a login, a teleport, a resume or the world's reload. All entities have left before it.</summary>
        public event Action<string>? Entered;

        /// <summary>The character is saved and has left its world.</summary>
        public event Action? LeftWorld;

        /// <summary>An entity came into view.</summary>
        public event Action<Entity>? EntityAppeared;

        /// <summary>An entity left the view, or the world.</summary>
        public event Action<Entity>? EntityLeft;

        /// <summary>A component was added or has a new value. <see cref="OnChanged"/> is for one type.</summary>
        public event Action<Entity, IMessage>? ComponentChanged;

        /// <summary>A component was removed or hidden. This was its last value.</summary>
        public event Action<Entity, IMessage>? ComponentRemoved;

        /// <summary>The world sent a message, perhaps about an entity. <see cref="On{T}(Action{T})"/> is for one type.</summary>
        public event Action<IMessage, Entity?>? RpcReceived;

        /// <summary>A move or a <see cref="Send"/> was refused, or its outcome is unknown.</summary>
        public event Action<EvershardException>? CallFailed;

        /// <summary>Something asked for earlier has failed, such as a walk or a teleport.</summary>
        public event Action<ProblemKind, string>? Problem;

        /// <summary>The table of this name has arrived, or has a new version.</summary>
        public event Action<string>? TableChanged;

        /// <summary>On a map whose terrain is fetched in parts, the client has another part of it.</summary>
        public event Action? TerrainChanged;

        /// <summary>A plugin has come or gone.</summary>
        public event Action? SchemaChanged;

        /// <summary>The character's world is not running just now. The text is for the player.</summary>
        public event Action<string>? Waiting;

        /// <summary>An operator's words to every player.</summary>
        public event Action<string>? Announcement;

        /// <summary>The connection has dropped, and the client is trying another.</summary>
        public event Action? Resuming;

        /// <summary>The connection is back.</summary>
        public event Action? Resumed;

        /// <summary>The game has moved to the host of another player, at this URL.</summary>
        public event Action<string>? HostChanged;

        /// <summary>Polls were so far apart that events are lost. All entities leave and appear again.</summary>
        public event Action? EventsDropped;

        /// <summary>The connection has ended for good, also after a logout.</summary>
        public event Action<CloseReason, string>? Closed;

        /// <summary>A poll has raised all its other events.</summary>
        public event Action? Polled;

        /// <summary>Inside an event of an entity, a component or an RPC: the tick at which it happened. Otherwise 0.</summary>
        public ulong EventTick { get; private set; }

        /// <summary>Handles each RPC of one type, until the result is disposed.</summary>
        public IDisposable On<T>(Action<T> handler)
            where T : class, IMessage => On<T>((message, _) => handler(message));

        /// <summary>The same, with the entity that it is about.</summary>
        public IDisposable On<T>(Action<T, Entity?> handler)
            where T : class, IMessage
        {
            void Filter(IMessage message, Entity? entity)
            {
                if (message is T typed)
                {
                    handler(typed, entity);
                }
            }
            RpcReceived += Filter;
            return new Subscription(() => RpcReceived -= Filter);
        }

        /// <summary>Handles each time that a component of one type is added or changes, until the result is disposed.</summary>
        public IDisposable OnChanged<T>(Action<Entity, T> handler)
            where T : class, IMessage
        {
            var filter = Only(handler);
            ComponentChanged += filter;
            return new Subscription(() => ComponentChanged -= filter);
        }

        /// <summary>The same for its removal.</summary>
        public IDisposable OnRemoved<T>(Action<Entity, T> handler)
            where T : class, IMessage
        {
            var filter = Only(handler);
            ComponentRemoved += filter;
            return new Subscription(() => ComponentRemoved -= filter);
        }

        private static Action<Entity, IMessage> Only<T>(Action<Entity, T> handler) => (entity, message) =>
        {
            if (message is T typed)
            {
                handler(entity, typed);
            }
        };

        private void RaiseNotices()
        {
            while (_notices.TryDequeue(out var notice))
            {
                EventTick = notice.Tick;
                Raise(notice);
            }
            EventTick = 0;
            if (!IsDisposed)
            {
                Polled?.Invoke();
            }
        }

        private void Raise(in Notice notice)
        {
            switch (notice.Kind)
            {
                case Native.EventKind.Done when notice.Request != null: notice.Request.End(notice.Failure); break;
                case Native.EventKind.Done when notice.Failure is EvershardException failure: CallFailed?.Invoke(failure); break;
                case Native.EventKind.Entered: Entered?.Invoke(notice.Text); break;
                case Native.EventKind.Left: LeftWorld?.Invoke(); break;
                case Native.EventKind.SchemaChanged: SchemaChanged?.Invoke(); break;
                case Native.EventKind.TableChanged: TableChanged?.Invoke(notice.Text); break;
                case Native.EventKind.TerrainChanged: TerrainChanged?.Invoke(); break;
                case Native.EventKind.Spawned: EntityAppeared?.Invoke(notice.Entity!); break;
                case Native.EventKind.Despawned: EntityLeft?.Invoke(notice.Entity!); break;
                case Native.EventKind.Changed when notice.Message != null: ComponentChanged?.Invoke(notice.Entity!, notice.Message); break;
                case Native.EventKind.Removed when notice.Message != null: ComponentRemoved?.Invoke(notice.Entity!, notice.Message); break;
                case Native.EventKind.Rpc when notice.Message != null: RpcReceived?.Invoke(notice.Message, notice.Entity); break;
                case Native.EventKind.Problem: Problem?.Invoke((ProblemKind)notice.Reason, notice.Text); break;
                case Native.EventKind.Waiting: Waiting?.Invoke(notice.Text); break;
                case Native.EventKind.Announcement: Announcement?.Invoke(notice.Text); break;
                case Native.EventKind.Resuming: Resuming?.Invoke(); break;
                case Native.EventKind.Resumed: Resumed?.Invoke(); break;
                case Native.EventKind.HostChanged: HostChanged?.Invoke(notice.Text); break;
                case Native.EventKind.Dropped: EventsDropped?.Invoke(); break;
                case Native.EventKind.Closed: Closed?.Invoke((CloseReason)notice.Reason, notice.Text); break;
                default: break;
            }
        }

        /// <summary>An event that is yet to be raised. It holds nothing of the native library's, so a handler may do anything.</summary>
        private struct Notice
        {
            public Native.EventKind Kind;
            public ulong Tick;
            public int Reason;
            public string Text;
            public Entity? Entity;
            public IMessage? Message;
            public PendingRequest? Request;
            public Exception? Failure;
        }

        private sealed class Subscription : IDisposable
        {
            private readonly Action _end;

            public Subscription(Action end) => _end = end;

            public void Dispose() => _end();
        }
    }
}
