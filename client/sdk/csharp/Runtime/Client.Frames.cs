#nullable enable

using System;
using System.Collections.Generic;
using System.Numerics;
using Evershard.Protobuf;

namespace Evershard
{
    // The first half of a poll: it copies a native frame, and runs none of the game's handlers.
    public sealed unsafe partial class Client
    {
        private readonly HashSet<MessageType> _unreadable = new();

        /// <summary>False between two worlds or connections, while the entities are those seen last.</summary>
        private bool _isInWorld;

        private void Apply(in Native.Frame frame)
        {
            _frame = frame;
            for (nuint index = 0; index < frame.EventCount; index++)
            {
                _notices.Enqueue(Apply(frame.Events[index]));
            }
            for (nuint index = 0; index < frame.EntityCount; index++)
            {
                var native = frame.Entities + index;
                _entities[native->Id].Pose = native->HasPose != 0 ? new EntityPose(native->Pose) : null;
            }
        }

        private Notice Apply(in Native.Event native)
        {
            var notice = new Notice { Kind = native.Kind, Tick = native.Tick, Reason = native.Reason, Text = native.Text.ToString() };
            switch (native.Kind)
            {
                case Native.EventKind.Done:
                    notice.Request = _pending.Find(native.Request, remove: true);
                    notice.Failure = End(notice.Request, native, notice.Text);
                    break;
                case Native.EventKind.Character:
                    var character = new CharacterEntry(native.Entity, native.Name.ToString(), native.Data.Span.ToArray());
                    _pending.Find(native.Request, remove: false)?.Answer.Characters.Add(character);
                    break;
                case Native.EventKind.Entered:
                    notice.Text = native.Name.ToString();
                    BeginView();
                    break;
                case Native.EventKind.TableChanged:
                    notice.Text = native.Name.ToString();
                    break;
                case Native.EventKind.Spawned:
                    notice.Entity = _entities[native.Entity] = new Entity(native.Entity, native.Entity == _frame.Me);
                    break;
                case Native.EventKind.Despawned:
                    notice.Entity = _entities[native.Entity];
                    notice.Entity.IsInView = false;
                    _entities.Remove(native.Entity);
                    break;
                case Native.EventKind.Changed or Native.EventKind.Removed or Native.EventKind.Rpc:
                    notice.Entity = Find(native.Entity);
                    notice.Message = Read(native, notice.Entity);
                    break;
                // The event of entering may be among those that were lost.
                case Native.EventKind.Dropped:
                    BeginView();
                    break;
                case Native.EventKind.Left or Native.EventKind.Resuming:
                    _isInWorld = false;
                    break;
                case Native.EventKind.Closed:
                    (IsPlaying, _isInWorld) = (false, false);
                    break;
                default:
                    break;
            }
            return notice;
        }

        private static Exception? End(PendingRequest? request, in Native.Event done, string text)
        {
            if (request != null)
            {
                var answer = request.Answer;
                (answer.Id, answer.Name, answer.Text, answer.Data) = (done.Entity, done.Name.ToString(), text, done.Data.Span.ToArray());
            }
            return done.Status switch
            {
                Status.Ok => null,
                Status.Cancelled when request?.Cancellation.IsCancellationRequested == true => new OperationCanceledException(),
                _ => new EvershardException(done.Status, text, done.Reason),
            };
        }

        private void BeginView()
        {
            var portals = new (Vector3, Vector3, string)[(int)_frame.PortalCount];
            for (var index = 0; index < portals.Length; index++)
            {
                var portal = _frame.Portals[index];
                portals[index] = (portal.Corner, portal.Size, portal.Map.ToString());
            }
            (IsPlaying, _isInWorld, Map, Portals) = (true, true, _frame.Map.ToString(), portals);
        }

        /// <summary>Null for a message that this client does not know, or knows in another form.</summary>
        private IMessage? Read(in Native.Event native, Entity? entity)
        {
            if (MessageType.Find(native.Name.Span) is not { } type)
            {
                return null;
            }
            try
            {
                return native.Kind switch
                {
                    Native.EventKind.Changed => entity?.Set(type, native.Data.Span),
                    Native.EventKind.Removed => entity?.Remove(type),
                    _ => type.Parse(native.Data.Span, null),
                };
            }
            catch (FormatException error)
            {
                if (native.Kind == Native.EventKind.Changed)
                {
                    entity?.Remove(type);
                }
                if (_unreadable.Add(type))
                {
                    _options.Warn($"{type.Name} is skipped, since it cannot be read: {error.Message}. Run `sdk csharp` again.");
                }
                return null;
            }
        }
    }
}
